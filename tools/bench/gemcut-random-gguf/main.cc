// gemcut-random-gguf: makes a GGUF header into a whole file with random weights, so that other programs can time the
// model that `gemcut bench HEADER --random-weights` does.
#include <cmath>
#include <cstdio>
#include <map>

#include "frontend/checkpoint/errors.h"
#include "frontend/checkpoint/limits.h"
#include "frontend/checkpoint/tensor_table.h"
#include "frontend/gguf/checkpoint.h"
#include "frontend/gguf/gguf.h"
#include "ir/encodings/bounds.h"
#include "models/registry.h"
#include "runtime/artifact/random_weights.h"
#include "runtime/platform/arithmetic.h"
#include "runtime/platform/interrupt.h"

namespace gemcut {
namespace {

constexpr int64_t kPatternRows = 16;
constexpr int64_t kSliceBytes = int64_t{1} << 20;

// `used` is the tensor as the model reads it, or a part of it. It is null if the tensor is not a weight, as with RoPE's
// divisors.
std::vector<std::byte> PatternOf(const StoredTensor& stored, const StoredTensor* used) {
  const int64_t columns = stored.shape.empty() ? 1 : stored.shape.back();
  RowBounds bounds;
  if (stored.RowCount() > 1 || stored.encoding->quantized() || (used != nullptr && used->shape != stored.shape)) {
    const float rms = used == nullptr ? 1 / std::sqrt(static_cast<float>(columns)) : used->random_rms;
    bounds = BoundsOfRandomRows(*stored.encoding, rms, std::min(kPatternRows, stored.RowCount()), columns);
  } else {
    bounds.low.resize(stored.RowBytes());
    used == nullptr ? Encode(*stored.encoding, std::vector(columns, 1.0f), bounds.low)
                    : used->assemble(0, bounds.low.data());
    bounds.high = bounds.low;
  }
  bounds.low.insert(bounds.low.end(), bounds.high.begin(), bounds.high.end());
  return bounds.low;
}

absl::Status WriteTensor(const TensorRecord& record, const StoredTensor* used, AtomicFile& file) {
  if (record.size == 0) return absl::OkStatus();
  const std::vector<std::byte> pattern = PatternOf(record.tensor, used);
  const auto size = static_cast<int64_t>(record.size);
  std::vector<std::byte> buffer(std::min(kSliceBytes, size));
  for (int64_t done = 0; done < size; done += kSliceBytes) {
    RETURN_IF_ERROR(CheckInterrupt());
    const std::span slice = std::span(buffer).first(std::min(kSliceBytes, size - done));
    GenerateWeight(pattern, record.offset, done, slice);
    RETURN_IF_ERROR(file.WriteAt(record.offset + done, slice));
  }
  return absl::OkStatus();
}

absl::Status WriteRandomGguf(const std::filesystem::path& header, const std::filesystem::path& output) {
  if (std::error_code ignored; std::filesystem::exists(output, ignored)) {
    return Invalid(output, " exists, and may be a real model; remove it, or choose another name");
  }
  ASSIGN_OR_RETURN(const Checkpoint checkpoint, OpenGgufCheckpoint(header, models::Registry(), WeightValues::kRandom));
  if (checkpoint.files.size() > 1) return Invalid(header, " is split; join its parts with llama-gguf-split --merge");
  std::map<std::string_view, const StoredTensor*> by_source;
  for (const auto& [key, tensor] : checkpoint.tensors) by_source[tensor.source_name] = &tensor;

  ASSIGN_OR_RETURN(const auto file, AtomicFile::Create(output));
  RETURN_IF_ERROR(file->WriteAt(0, checkpoint.gguf->header()));
  uint64_t end = 0;
  for (const GgufTensor& entry : checkpoint.gguf->tensors()) {
    ASSIGN_OR_RETURN(const TensorRecord record, ReadGgufRecord(header, entry));
    if (!entry.shape.empty() && entry.shape.back() > kMaxWidth) {
      return OverLimit(header, "weights in a row", entry.shape.back(), kMaxWidth);
    }
    RETURN_IF_ERROR(WriteTensor(record, by_source[entry.name], *file));
    end = std::max(end, record.offset + record.size);
  }
  // ggml pads the last tensor too.
  ASSIGN_OR_RETURN(const int32_t alignment, checkpoint.gguf->Get<int32_t>("general.alignment", 32));
  RETURN_IF_ERROR(file->WriteAt(end, std::vector<std::byte>(RoundUp(end, alignment) - end)));
  return file->Commit();
}

}  // namespace
}  // namespace gemcut

int main(int argc, char** argv) {
  if (argc != 3) {
    std::fputs("usage: gemcut-random-gguf HEADER.gguf OUTPUT.gguf\n", stderr);
    return 2;
  }
  gemcut::CatchInterrupts();
  const absl::Status status = gemcut::WriteRandomGguf(argv[1], argv[2]);
  if (absl::IsCancelled(status)) return 130;
  if (!status.ok()) std::fputs(gemcut::Cat("gemcut: error: ", status.message(), "\n").c_str(), stderr);
  return status.ok() ? 0 : 1;
}
