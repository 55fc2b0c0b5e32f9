// The tensors of one module in a quantized safetensors checkpoint, as a format's reader takes and replaces them.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "frontend/checkpoint/tensor_table.h"

namespace gemcut {

inline constexpr std::string_view kUseAnother =
    "use a form from docs/formats.md, such as a GGUF file, or the float checkpoint with --quantize";

// A file's scales, all finite. A negative one maps a group's largest weight to the level -8, as in Q4_0.
struct Scales {
  StoredTensor tensor;

  int64_t size() const { return std::ssize(tensor.bytes) / tensor.encoding->block_bytes; }
  float operator[](int64_t index) const;
  void ForEachChunk(absl::FunctionRef<void(std::span<const float> values)> visit) const;
};

class PackedModule {
 public:
  PackedModule(std::filesystem::path folder, std::string name) : folder_(std::move(folder)), name_(std::move(name)) {}

  const std::string& name() const { return name_; }
  // A table's scales have a row for each of its rows.
  bool IsTable() const { return name_.find("embed_tokens") != std::string::npos; }
  bool IsExperts() const { return name_.find(".experts.") != std::string::npos; }
  void Add(TensorRecord record);

  // A parameter is what follows the module's name and a dot. One that is absent, or was taken, has the type "".
  std::string_view TypeOf(std::string_view parameter) const;
  bool Has(std::string_view parameter) const { return stored_.contains(parameter); }
  bool HasPackedWeight() const;
  int64_t RowLengthOf(std::string_view parameter) const;  // As stored. 0 if it is absent, empty or a scalar.

  // Each removes a parameter, and fails if it is missing or not as asked.
  absl::StatusOr<StoredTensor> Take(std::string_view parameter, std::string_view type);
  absl::StatusOr<StoredTensor> TakeMatrix(std::string_view parameter, std::string_view type);
  absl::StatusOr<Scales> TakeScales(std::string_view parameter);
  absl::StatusOr<float> TakeScalar(std::string_view parameter);

  // `weight` has its logical shape, and either its bytes or `assemble`.
  absl::Status PutWeight(std::string_view encoding, StoredTensor weight);
  // These two follow PutWeight. The second takes one scale, or one for each row.
  void PutScale(float scale);
  absl::Status PutRowScales(Scales scales);
  void PutScalar(std::string_view parameter, float value);
  void Put(std::string_view parameter, StoredTensor tensor);

  // Removes the bias if it is all zeros.
  void DropZeroBias();

  // Appends the new tensors and those not taken. Fails if one that was not taken would affect the result.
  absl::Status Finish(std::vector<TensorRecord>& records);

  absl::Status Refuse(std::string_view feature) const;
  absl::Status Reject(std::string_view parameter, std::string_view fault) const;
  absl::Status Misshapen(const StoredTensor& tensor, std::string_view expected) const;

 private:
  std::filesystem::path folder_;
  std::string name_;
  std::multimap<std::string, TensorRecord, std::less<>> stored_;  // Two shards may hold one name.
  std::vector<TensorRecord> made_;
  int64_t rows_ = 0;
};

}  // namespace gemcut
