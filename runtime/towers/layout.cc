#include "runtime/towers/layout.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "runtime/media/mel.h"
#include "runtime/platform/arithmetic.h"

namespace gemcut {
namespace {

using schema::ImageProcessorT;
using schema::Scheme;

// Sizes are worked out in doubles, in the processors' order of operations, since their rounding decides the ids.
double Ratio(int64_t a, int64_t b) { return static_cast<double>(a) / static_cast<double>(b); }
int64_t Floor(double x) { return static_cast<int64_t>(std::floor(x)); }

int64_t CellPixels(const ImageProcessorT& settings) { return int64_t{settings.patch_size} * settings.cell_size; }

int64_t CellsIn(ImageSize size, const ImageProcessorT& settings) {
  return (size.width / CellPixels(settings)) * (size.height / CellPixels(settings));
}

// Gemma 3's pan-and-scan cuts the long side of an image that is far from square.
std::vector<MediumLayout::Crop> PanAndScan(const ImageProcessorT& settings, ImageSize size) {
  const bool is_wide = size.width >= size.height;
  const int64_t length = std::max(size.width, size.height), breadth = std::min(size.width, size.height);
  if (Ratio(length, breadth) < settings.min_crop_ratio) return {};
  const int64_t ideal = std::min<int64_t>(length / settings.min_crop_size, Floor(Ratio(length, breadth) + 0.5));
  const int64_t step = CeilDiv(length, std::min<int64_t>(settings.max_crops, std::max<int64_t>(2, ideal)));
  if (std::min(step, breadth) < settings.min_crop_size) return {};

  const ImageSize square = {settings.side, settings.side};
  std::vector<MediumLayout::Crop> crops;
  for (int64_t at = 0; at < length; at += step) {
    const int64_t part = std::min(step, length - at);
    crops.push_back(is_wide ? MediumLayout::Crop{at, 0, {part, breadth}, square}
                            : MediumLayout::Crop{0, at, {breadth, part}, square});
  }
  return crops;
}

MediumLayout LayOutGemma3(const ImageProcessorT& settings, ImageSize size) {
  const ImageSize square = {settings.side, settings.side};
  MediumLayout layout;
  if (settings.splits) layout.crops = PanAndScan(settings, size);
  layout.crops.insert(layout.crops.begin(), {0, 0, size, square});
  for (size_t i = 0; i < layout.crops.size(); ++i) {
    if (i == 0 && layout.crops.size() > 1) layout.after += "Here is the original image ";
    if (i > 0) layout.after += i == 1 ? " and here are some crops to help you see better " : " ";
    layout.runs.push_back({layout.after + "\n\n<start_of_image>", CellsIn(square, settings)});
    layout.after = "<end_of_image>\n\n";
  }
  return layout;
}

// The image keeps its shape, and grows or shrinks to as many whole cells as the budget allows.
MediumLayout LayOutGemma4(const ImageProcessorT& settings, ImageSize size) {
  const int64_t cell = CellPixels(settings), budget = settings.max_soft_tokens;
  const double factor = std::sqrt(Ratio(budget * cell * cell, size.width * size.height));
  const auto cells = [&](int64_t side) {
    return Floor(factor * static_cast<double>(side) / static_cast<double>(cell));
  };
  ImageSize grid = {cells(size.width), cells(size.height)};
  if (grid.height == 0) grid = {std::clamp<int64_t>(size.width / size.height, 1, budget), 1};
  if (grid.width == 0) grid = {1, std::clamp<int64_t>(size.height / size.width, 1, budget)};
  return {.crops = {{0, 0, size, {grid.width * cell, grid.height * cell}}},
          .runs = {{"<|image>", grid.width * grid.height}},
          .after = "<image|>"};
}

MediumLayout LayOutMistral3(const ImageProcessorT& settings, ImageSize size) {
  const int64_t cell = CellPixels(settings);
  const double ratio = std::max(1.0, Ratio(std::max(size.width, size.height), settings.longest_edge));
  // transformers fails on an image so thin that a side shrinks to nothing. Here it keeps one cell.
  const auto cells = [&](int64_t side) {
    return std::max<int64_t>(1, CeilDiv(Floor(static_cast<double>(side) / ratio), cell));
  };
  const ImageSize grid = {cells(size.width), cells(size.height)};
  MediumLayout layout = {.crops = {{0, 0, size, {grid.width * cell, grid.height * cell}}}, .after = "[IMG_END]"};
  for (int64_t row = 0; row < grid.height; ++row) layout.runs.push_back({row == 0 ? "" : "[IMG_BREAK]", grid.width});
  return layout;
}

// Gives the long side this length, and the short side its share, truncated and then rounded up to a multiple.
ImageSize WithLongSide(ImageSize size, int64_t length, int64_t multiple) {
  const double aspect = Ratio(size.width, size.height);
  const bool is_wide = size.width >= size.height;
  const int64_t share = Floor(is_wide ? static_cast<double>(length) / aspect : static_cast<double>(length) * aspect);
  const int64_t breadth = std::max<int64_t>(1, RoundUp(share, multiple));
  return is_wide ? ImageSize{length, breadth} : ImageSize{breadth, length};
}

MediumLayout LayOutIdefics3(const ImageProcessorT& settings, ImageSize size) {
  constexpr int64_t kLongestEdge = 4096;
  const int64_t side = settings.side;
  const ImageSize tile = {side, side};
  size = WithLongSide(size, settings.longest_edge, 2);
  if (std::max(size.width, size.height) > kLongestEdge) size = WithLongSide(size, kLongestEdge, 1);
  MediumLayout layout = {.resizes = {size}};
  if (settings.splits) {
    size = WithLongSide(size, RoundUp(std::max(size.width, size.height), side), side);
    size = layout.resizes.emplace_back(ImageSize{std::max(size.width, side), std::max(size.height, side)});
  }
  const auto add = [&](MediumLayout::Crop crop, const std::string& name) {
    layout.crops.push_back(crop);
    layout.runs.push_back(
        {Cat(std::exchange(layout.after, ""), "<fake_token_around_image>", name), CellsIn(tile, settings)});
  };
  if (settings.splits && size != tile) {
    for (int64_t row = 0; row < size.height / side; ++row) {
      for (int64_t column = 0; column < size.width / side; ++column) {
        add({column * side, row * side, tile, tile}, Cat("<row_", row + 1, "_col_", column + 1, ">"));
      }
      layout.after += "\n";
    }
    layout.after += "\n";
  }
  add({0, 0, size, tile}, "<global-img>");
  layout.after = "<fake_token_around_image>";
  return layout;
}

bool HasFixedSide(Scheme scheme) { return scheme == Scheme::Gemma3 || scheme == Scheme::Idefics3; }
bool IsSound(Scheme scheme) { return scheme == Scheme::Gemma4Mel || scheme == Scheme::Gemma4Waveform; }

int64_t SoftTokensOfClip(const schema::TowerT& tower, int64_t samples) {
  return tower.scheme == Scheme::Gemma4Mel ? CeilDiv(MelFrames(samples, *tower.audio), 4)
                                           : CeilDiv(samples, tower.audio->frame_length);
}

int64_t ClipSamples(const schema::AudioProcessorT& settings) {
  return settings.clip_samples == 0 ? kMostSeconds * kSampleRate : settings.clip_samples;
}

bool IsWorkable(const ImageProcessorT& settings, Scheme scheme) {
  if (CellPixels(settings) == 0 || settings.factors.size() != 3 || settings.offsets.size() != 3) return false;
  if (HasFixedSide(scheme) && settings.side < CellPixels(settings)) return false;
  if (scheme == Scheme::Gemma3) return !settings.splits || (settings.min_crop_size > 0 && settings.max_crops > 0);
  return scheme == Scheme::Gemma4Image ? settings.max_soft_tokens > 0 : settings.longest_edge > 0;
}

bool IsWorkable(const schema::AudioProcessorT& settings, Scheme scheme) {
  if (settings.sample_rate != kSampleRate || settings.frame_length == 0) return false;
  const bool has_fft = std::has_single_bit(settings.fft_length) && settings.fft_length >= settings.frame_length;
  return scheme == Scheme::Gemma4Waveform || (has_fft && settings.hop_length > 0 && settings.mel_bins > 0);
}

}  // namespace

std::string_view MarkerOf(Scheme scheme) {
  return scheme == Scheme::Gemma3 ? "<start_of_image>" : PlaceholderOf(scheme);
}

std::string_view PlaceholderOf(Scheme scheme) {
  switch (scheme) {
    case Scheme::Gemma3:
      return "<image_soft_token>";
    case Scheme::Gemma4Image:
      return "<|image|>";
    case Scheme::Mistral3:
      return "[IMG]";
    case Scheme::Idefics3:
      return "<image>";
    case Scheme::Gemma4Mel:
    case Scheme::Gemma4Waveform:
      return "<|audio|>";
  }
  return "";
}

absl::Status CheckProcessor(const schema::TowerT& tower) {
  const bool is_sound = tower.modality == Modality::Audio;
  const bool is_known = tower.scheme <= Scheme::MAX && is_sound == IsSound(tower.scheme);
  if (is_known && (is_sound ? tower.audio && IsWorkable(*tower.audio, tower.scheme)
                            : tower.image && IsWorkable(*tower.image, tower.scheme))) {
    return absl::OkStatus();
  }
  return absl::FailedPreconditionError(Cat("the model's settings for ", is_sound ? "audio" : "images",
                                           " are not ones that this gemcut can follow; update gemcut, or recompile the "
                                           "checkpoint"));
}

MediumLayout LayOutImage(const schema::TowerT& tower, ImageSize size) {
  switch (tower.scheme) {
    case Scheme::Gemma3:
      return LayOutGemma3(*tower.image, size);
    case Scheme::Gemma4Image:
      return LayOutGemma4(*tower.image, size);
    case Scheme::Mistral3:
      return LayOutMistral3(*tower.image, size);
    case Scheme::Idefics3:
      return LayOutIdefics3(*tower.image, size);
    default:
      Bug("a tower's processor was not checked");
  }
}

// transformers drops whatever follows the first clip. Clips of equal length leave no scrap at the end.
absl::StatusOr<MediumLayout> LayOutSound(const schema::TowerT& tower, int64_t samples) {
  const int64_t clips = std::max<int64_t>(1, CeilDiv(samples, ClipSamples(*tower.audio)));
  MediumLayout layout;
  for (int64_t i = 0; i < clips; ++i) {
    const MediumLayout::Clip clip = {samples * i / clips, samples * (i + 1) / clips};
    const int64_t soft_tokens = SoftTokensOfClip(tower, clip.end - clip.begin);
    if (soft_tokens == 0) {
      return Invalid("a sound of ", samples * 1000 / kSampleRate,
                     " ms is too short for the model to hear; give a longer one");
    }
    layout.clips.push_back(clip);
    layout.runs.push_back({layout.after + "<|audio>", soft_tokens});
    layout.after = "<audio|>";
  }
  return layout;
}

absl::StatusOr<MediumLayout> LayOut(const schema::TowerT& tower, const Medium& medium) {
  if (medium.modality() == Modality::Audio) return LayOutSound(tower, medium.samples());
  return LayOutImage(tower, medium.size());
}

int64_t MostRows(const schema::TowerT& tower) {
  if (tower.scheme == Scheme::Gemma4Waveform) return SoftTokensOfClip(tower, ClipSamples(*tower.audio));
  if (tower.scheme == Scheme::Gemma4Mel) {
    return CeilDiv(MelFrames(ClipSamples(*tower.audio), *tower.audio), 2) * CeilDiv(tower.audio->mel_bins, 2);
  }
  const ImageProcessorT& settings = *tower.image;
  if (tower.scheme == Scheme::Gemma4Image) {
    return int64_t{settings.max_soft_tokens} * settings.cell_size * settings.cell_size;
  }
  const int64_t side =
      HasFixedSide(tower.scheme) ? settings.side : RoundUp(settings.longest_edge, CellPixels(settings));
  return (side / settings.patch_size) * (side / settings.patch_size);
}

}  // namespace gemcut
