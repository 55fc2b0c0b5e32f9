#include "runtime/towers/rows.h"

#include <algorithm>
#include <numeric>

#include "runtime/artifact/entry_points.h"
#include "runtime/media/medium.h"
#include "runtime/media/mel.h"
#include "runtime/platform/arithmetic.h"
#include "runtime/towers/layout.h"

namespace gemcut {
namespace {

// Where a square window stands over a grid, as in a convolution.
struct Sliding {
  int64_t side, stride, padding;

  ImageSize Output(ImageSize grid) const {
    return {(grid.width + 2 * padding - side) / stride + 1, (grid.height + 2 * padding - side) / stride + 1};
  }
};

// Each of the two convolutions that subsample a spectrogram.
constexpr Sliding kSubsampling = {.side = 3, .stride = 2, .padding = 1};

// For each place of the window, the entries of the grid under it, or -1 where it lies outside. All is row-major.
std::vector<int32_t> Neighbours(ImageSize grid, Sliding window) {
  const ImageSize output = window.Output(grid);
  std::vector<int32_t> entries;
  for (int64_t place = 0; place < output.width * output.height; ++place) {
    for (int64_t tap = 0; tap < window.side * window.side; ++tap) {
      const int64_t x = place % output.width * window.stride + tap % window.side - window.padding;
      const int64_t y = place / output.width * window.stride + tap / window.side - window.padding;
      const bool is_inside = x >= 0 && x < grid.width && y >= 0 && y < grid.height;
      entries.push_back(is_inside ? static_cast<int32_t>(y * grid.width + x) : -1);
    }
  }
  return entries;
}

void JoinNeighbours(TowerRows& piece, Sliding window) {
  piece.neighbours = Neighbours(piece.grid, window);
  piece.wanted = std::ssize(piece.neighbours) / (window.side * window.side);
}

TowerRows MelRows(const schema::AudioProcessorT& settings, std::span<const float> samples) {
  const std::vector<float> mel = LogMel(samples, settings);
  const ImageSize spectrogram = {settings.mel_bins, std::ssize(mel) / settings.mel_bins};
  TowerRows piece = {kSubsampling.Output(spectrogram)};
  for (const int32_t entry : Neighbours(spectrogram, kSubsampling))
    piece.features.push_back(entry < 0 ? 0 : mel[entry]);
  JoinNeighbours(piece, kSubsampling);
  return piece;
}

ImageSize NoiseImageSize(const schema::TowerT& tower, NoiseSize size) {
  const ImageSize typical = LayOutImage(tower, {1024, 768}).crops.front().resized;
  if (size == NoiseSize::kTypical) return typical;
  const int64_t cell = int64_t{tower.image->patch_size} * tower.image->cell_size;
  return {std::min(3 * cell, typical.width), std::min(2 * cell, typical.height)};
}

uint8_t NoiseByte(size_t index) { return static_cast<uint8_t>(SplitMix64(index * kSplitMixStride)); }

template <typename Entry>
auto Table(int64_t rows, int64_t width, Entry entry) {
  std::vector<std::conditional_t<std::is_same_v<decltype(entry(0, 0)), float>, float, int32_t>> values(rows * width);
  for (int64_t i = 0; i < rows * width; ++i) values[i] = entry(i / width, i % width);
  return values;
}

// The inputs that follow from a row's place alone. Each has k entries, of which j is one, for row r.
std::optional<Batch::Values> PlaceInput(const schema::InputT& input, int64_t rows, int64_t grid_width) {
  const int64_t k = input.width;
  const auto table = [&](auto entry) { return Batch::Values(Table(rows, k, entry)); };
  const auto or_outside = [](int64_t row) { return std::max<int64_t>(row, -1); };
  if (input.name == kGridXInput) return table([&](int64_t r, int64_t) { return r % grid_width; });
  if (input.name == kGridYInput) return table([&](int64_t r, int64_t) { return r / grid_width; });
  if (input.name == kUntilInput) return table([&](int64_t, int64_t) { return rows - 1; });
  if (input.name == kTapsInput) return table([&](int64_t r, int64_t j) { return or_outside(r - (k - 1) + j); });
  if (input.name == "window") return table([&](int64_t r, int64_t j) { return or_outside(r - j); });
  if (input.name == "repeats") return table([](int64_t r, int64_t) { return r; });
  if (input.name == "is_seen") return table([](int64_t r, int64_t j) { return r >= j ? 1.0F : 0.0F; });
  return std::nullopt;
}

std::vector<float> WithRowsPadded(std::span<const float> values, int64_t rows, int64_t width) {
  const int64_t given = std::ssize(values) / rows;
  std::vector<float> padded(rows * width);
  for (int64_t row = 0; row < rows; ++row) std::copy_n(&values[row * given], given, &padded[row * width]);
  return padded;
}

std::vector<int32_t> Counting(int64_t count) {
  std::vector<int32_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

}  // namespace

TowerRows ImageRows(const schema::TowerT& tower, const Image& image) {
  const schema::ImageProcessorT& settings = *tower.image;
  const int64_t side = settings.patch_size, area = side * side;
  TowerRows piece = {{image.size.width / side, image.size.height / side}};
  piece.features.resize(piece.rows() * area * 3);
  const int64_t pixel_stride = settings.channels_first ? 1 : 3, channel_stride = settings.channels_first ? area : 1;
  for (int64_t row = 0; row < piece.rows(); ++row) {
    const int64_t left = row % piece.grid.width * side, top = row / piece.grid.width * side;
    float* feature = &piece.features[row * area * 3];
    for (int64_t y = top; y < top + side; ++y) {
      for (int64_t x = left; x < left + side; ++x, feature += pixel_stride) {
        for (int64_t channel = 0; channel < 3; ++channel) {
          const float value = image.rgb[(y * image.size.width + x) * 3 + channel];
          feature[channel * channel_stride] = value * settings.factors[channel] + settings.offsets[channel];
        }
      }
    }
  }
  JoinNeighbours(piece, {.side = settings.cell_size, .stride = settings.cell_size, .padding = 0});
  return piece;
}

TowerRows SoundRows(const schema::TowerT& tower, std::span<const float> samples) {
  if (tower.scheme == schema::Scheme::Gemma4Mel) return MelRows(*tower.audio, samples);
  TowerRows piece = {{1, CeilDiv(std::ssize(samples), tower.audio->frame_length)}, {samples.begin(), samples.end()}};
  piece.features.resize(piece.rows() * tower.audio->frame_length);
  return piece;
}

TowerRows NoiseRows(const schema::TowerT& tower, NoiseSize size) {
  if (tower.modality == Modality::Image) {
    Image image = {NoiseImageSize(tower, size), {}};
    image.rgb.resize(image.size.width * image.size.height * 3);
    for (size_t i = 0; i < image.rgb.size(); ++i) image.rgb[i] = NoiseByte(i);
    return ImageRows(tower, image);
  }
  const uint32_t wished = size == NoiseSize::kSmall ? kSampleRate * 3 / 5 : kSampleRate * 10;
  std::vector<float> samples(tower.audio->clip_samples == 0 ? wished : std::min(wished, tower.audio->clip_samples));
  for (size_t i = 0; i < samples.size(); ++i) samples[i] = (static_cast<float>(NoiseByte(i)) - 127.5F) / 512;
  return SoundRows(tower, samples);
}

absl::StatusOr<Batch> TowerBatch(const TowerRows& piece, std::span<const schema::InputT> declared,
                                 std::span<const float> before) {
  const std::span<const float> values = before.empty() ? std::span(piece.features) : before;
  const auto features = std::ranges::find(declared, kFeaturesInput, &schema::InputT::name);
  const int64_t width = features == declared.end() ? 0 : features->width;
  const int64_t rows = before.empty() ? piece.rows() : std::ssize(before) / std::max<int64_t>(width, 1);
  const bool joins = std::ranges::count(declared, kNeighboursInput, &schema::InputT::name) != 0;
  if (rows == 0 || std::ssize(values) > rows * width || (joins && rows != piece.rows())) {
    return absl::DataLossError("a tower does not take the rows that its settings give; recompile the checkpoint");
  }

  Batch batch = {.positions = Counting(rows),
                 .sequences = std::vector<int32_t>(rows),
                 .wanted = Counting(joins ? piece.wanted : rows)};
  batch.inputs[kFeaturesInput] = WithRowsPadded(values, rows, width);
  if (joins) batch.inputs[kNeighboursInput] = piece.neighbours;
  for (const schema::InputT& input : declared) {
    if (auto table = PlaceInput(input, rows, piece.grid.width)) batch.inputs[input.name] = *std::move(table);
  }
  return batch;
}

absl::StatusOr<Batch> TowerBatch(const TowerRows& piece, const schema::EntryPoint& entry,
                                 std::span<const float> before) {
  std::vector<schema::InputT> declared;
  for (const schema::Input* input : OrEmpty(entry.inputs())) input->UnPackTo(&declared.emplace_back());
  return TowerBatch(piece, declared, before);
}

}  // namespace gemcut
