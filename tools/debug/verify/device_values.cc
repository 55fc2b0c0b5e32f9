#include "tools/debug/verify/device_values.h"

#include <numeric>

#include "backends/cpu/simd/buffers.h"
#include "backends/gpu/simt/buffers.h"
#include "ir/dialect/values.h"
#include "runtime/artifact/quantized_row.h"
#include "tools/debug/verify/difference/difference.h"

namespace gemcut::verify {
namespace {

constexpr int64_t kBlock = ir::kQ8BlockSize;
constexpr auto kSpoiled = std::byte{0xFF};

template <typename T>
void Put(std::byte* address, T value) {
  std::memcpy(address, &value, sizeof value);
}

int64_t SizeOf(const DeviceBuffer& buffer) {
  const int64_t row = buffer.on_gpu ? 4 * gpu::RowWords(buffer.type) : cpu::RowBytes(buffer.type);
  return buffer.rows * row * (ir::HasKeys(buffer.type) ? buffer.keys : 1);
}

// The addresses of the parts of one block of a quantized value.
struct BlockParts {
  std::byte *codes, *scale, *sums;
};

BlockParts BlockAt(const DeviceBuffer& buffer, int64_t block) {
  if (!buffer.on_gpu) {
    std::byte* start = buffer.bytes + block * cpu::Q8Block::kBytes;
    return {start + cpu::Q8Block::kCodes, start + cpu::Q8Block::kScale, start + cpu::Q8Block::kSum};
  }
  const QuantizedRow layout = {ir::LastAxis(buffer.type)};
  const int64_t blocks_in_row = layout.width / kBlock, index = block % blocks_in_row;
  std::byte* row = buffer.bytes + block / blocks_in_row * layout.bytes();
  return {row + index * kBlock, row + layout.scale_at(index), row + layout.half_sums_at(index)};
}

// The bytes of the sums that a device keeps beside these codes.
std::string SumsOf(const DeviceBuffer& buffer, std::span<const int8_t, kBlock> codes, float scale) {
  const auto bytes = [](const auto& value) { return std::string(reinterpret_cast<const char*>(&value), sizeof value); };
  const int32_t low = std::accumulate(codes.begin(), codes.begin() + kBlock / 2, 0);
  const int32_t total = std::accumulate(codes.begin(), codes.end(), 0);
  if (buffer.on_gpu) return bytes(QuantizedRow::PackHalfSums(low, total - low));
  if (ir::IsI8(buffer.type)) return bytes(total);
  const std::string sum = bytes(static_cast<float>(total) * scale);
  if (!buffer.has_pair_sums) return sum + bytes(std::array{-total, -low});
  std::array<int16_t, 4> negated = {};
  for (int i = 0; i < kBlock; ++i) {
    for (int at = i % 4 / 2; at < (i < kBlock / 2 ? 4 : 2); at += 2)
      negated[at] = static_cast<int16_t>(negated[at] - codes[i]);
  }
  return sum + bytes(negated);
}

void WriteBlock(const DeviceBuffer& buffer, int64_t block, std::span<const float> values, float largest) {
  const BlockParts parts = BlockAt(buffer, block);
  const bool is_i8 = ir::IsI8(buffer.type);
  const float scale = is_i8 ? 1 : largest / kMaxInt8;
  std::array<int8_t, kBlock> codes;
  for (int64_t i = 0; i < kBlock; ++i) codes[i] = static_cast<int8_t>(scale == 0 ? 0 : std::lround(values[i] / scale));
  Put(parts.codes, codes);
  Put<float>(parts.scale, is_i8 ? 0 : scale);
  std::ranges::copy(AsBytes(SumsOf(buffer, codes, scale)), parts.sums);
}

// A block whose sums are not those of its codes reads as NaN.
void ReadBlock(const DeviceBuffer& buffer, int64_t block, std::span<float> values) {
  const BlockParts parts = BlockAt(buffer, block);
  const float scale = ReadUnaligned<float>(parts.scale) + (ir::IsI8(buffer.type) ? 1.0f : 0.0f);
  const auto codes = ReadUnaligned<std::array<int8_t, kBlock>>(parts.codes);
  for (int64_t i = 0; i < kBlock; ++i) values[i] = static_cast<float>(codes[i]) * scale;
  const std::string sums = SumsOf(buffer, codes, scale);
  if (std::memcmp(parts.sums, sums.data(), sums.size()) != 0) std::ranges::fill(values, NAN);
}

// In bytes, from the start of a page.
struct PagePlaces {
  int64_t element_bytes;
  int64_t head_bytes, values_at, value_stride, key_scales_at, value_scales_at;
  int64_t key_run;  // The elements of a key that lie together.
};

PagePlaces PlacesIn(ir::CacheType type, bool on_gpu) {
  if (!on_gpu) {
    const cpu::PageLayout l(type);
    return {l.element_bytes,
            l.head_bytes,
            l.values_at,
            type.getHeadDim() * l.element_bytes,
            l.key_scales_at,
            l.value_scales_at,
            1};
  }
  const gpu::PageLayout l(type);
  return {l.quad_words,        4 * l.head_words,      4 * l.values_at,  4 * l.quads * l.quad_words,
          4 * l.key_scales_at, 4 * l.value_scales_at, 16 / l.quad_words};
}

float CacheElementAt(const std::byte* address, const std::byte* scale, reference::CacheElement element) {
  using enum reference::CacheElement;
  if (element == kF32) return ReadUnaligned<float>(address);
  if (element == kF16) return HalfToFloat(ReadUnaligned<uint16_t>(address));
  // An fp8 scale is stored 256 times too large, for kernels that read the codes as f16.
  const float steps = element == kInt8 ? static_cast<float>(ReadUnaligned<int8_t>(address))
                                       : E4M3ToFloat(ReadUnaligned<uint8_t>(address)) / 256;
  return steps * ReadUnaligned<float>(scale);
}

reference::Cache::Entry EntryIn(Bytes page, int64_t slot, const PagePlaces& at, const reference::Cache& cache) {
  reference::Cache::Entry entry = {{1, cache.heads, cache.head_size}, {1, cache.heads, cache.head_size}};
  for (int64_t head = 0; head < cache.heads; ++head) {
    const std::byte* start = page.data() + head * at.head_bytes;
    for (int64_t i = 0; i < cache.head_size; ++i) {
      const int64_t key = ((i / at.key_run * kPageTokens + slot) * at.key_run + i % at.key_run) * at.element_bytes;
      const int64_t value = at.values_at + slot * at.value_stride + i * at.element_bytes;
      const int64_t scale = at.element_bytes == 1 ? (i / kBlock * kPageTokens + slot) * 4 : 0;
      entry.key.at(0, head, i) = CacheElementAt(start + key, start + at.key_scales_at + scale, cache.element);
      entry.value.at(0, head, i) = CacheElementAt(start + value, start + at.value_scales_at + scale, cache.element);
    }
    for (int64_t i = 0; cache.element == reference::CacheElement::kInt8 && i + kBlock <= cache.head_size; i += kBlock) {
      const std::span<float> turned(&entry.key.at(0, head, i), kBlock);
      reference::Hadamard(turned);
      for (float& x : turned) x /= kBlock;
    }
  }
  return entry;
}

}  // namespace

DeviceBuffer DeviceBuffer::Of(Executor& executor, const schema::Binding& binding, mlir::Type type,
                              const StepSizes& sizes, bool on_gpu) {
  const absl::StatusOr<cpu::Target> target = cpu::FindTarget(executor.target().name()->string_view());
  return {.bytes = executor.buffer(binding.index()),
          .type = type,
          .rows = ir::IsWanted(type) ? sizes.wanted : sizes.rows,
          .keys = sizes.keys,
          .on_gpu = on_gpu,
          .has_pair_sums = target.ok() && cpu::Q8Block::HasPairSums(*target)};
}

void DeviceBuffer::Write(const reference::Datum& datum, float filling) const {
  const auto copy = [&](const auto& values) { std::ranges::copy(std::as_bytes(std::span(values)), bytes); };
  if (const auto* indices = std::get_if<reference::Indices>(&datum)) return copy(*indices);
  const auto& tensor = std::get<Tensor>(datum);
  if (ir::HasKeys(type)) return copy(WithWidth(tensor, keys, filling).values);
  if (!ir::IsQuantized(type)) return copy(tensor.values);
  const std::span values(tensor.values);
  const int64_t sharing_a_scale = ir::IsQ8Row(type) ? tensor.width : kBlock;
  for (int64_t first = 0; first < std::ssize(values); first += sharing_a_scale) {
    float largest = 0;
    for (const float value : values.subspan(first, sharing_a_scale)) largest = std::max(largest, std::abs(value));
    for (int64_t at = first; at < first + sharing_a_scale; at += kBlock)
      WriteBlock(*this, at / kBlock, values.subspan(at, kBlock), largest);
  }
}

Tensor DeviceBuffer::Read() const {
  const auto shaped = mlir::cast<mlir::RankedTensorType>(type);
  Tensor tensor(rows, ir::HeadCount(type), shaped.getRank() == 1 ? 1 : ir::HasKeys(type) ? keys : ir::LastAxis(type));
  const int64_t count = std::ssize(tensor.values);
  if (ir::IsQuantized(type)) {
    for (int64_t block = 0; block < count / kBlock; ++block)
      ReadBlock(*this, block, std::span(tensor.values).subspan(block * kBlock, kBlock));
  } else if (shaped.getElementType().isF32()) {
    std::memcpy(tensor.values.data(), bytes, 4 * count);
  } else {
    for (int64_t i = 0; i < count; ++i) tensor.values[i] = static_cast<float>(ReadUnaligned<int32_t>(bytes + 4 * i));
  }
  return tensor;
}

void DeviceBuffer::Spoil() const { std::fill_n(bytes, SizeOf(*this), kSpoiled); }

bool DeviceBuffer::IsSpoiled() const {
  return std::all_of(bytes, bytes + SizeOf(*this), [](std::byte byte) { return byte == kSpoiled; });
}

absl::Status ReadCache(Executor& executor, uint32_t number, mlir::Type type, int64_t first, int64_t end,
                       reference::Cache& cache) {
  const PagePlaces places = PlacesIn(mlir::cast<ir::CacheType>(type), executor.IsOnGpu(number));
  Bytes page;
  for (int64_t position = first; position < end; ++position) {
    const int64_t slot = position % kPageTokens;
    if (slot == 0 || position == first) {
      ASSIGN_OR_RETURN(page, executor.ReadPage(number, position));
    }
    cache.entries.insert_or_assign({0, static_cast<int32_t>(position)}, EntryIn(page, slot, places, cache));
  }
  return absl::OkStatus();
}

}  // namespace gemcut::verify
