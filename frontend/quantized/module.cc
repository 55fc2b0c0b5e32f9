#include "frontend/quantized/module.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "absl/strings/str_join.h"
#include "frontend/checkpoint/errors.h"

namespace gemcut {
namespace {

StoredTensor Filled(std::vector<int64_t> shape, float value) {
  return {.shape = std::move(shape), .encoding = FindEncoding("f32"), .assemble = [value](int64_t, std::byte* stored) {
            std::memcpy(stored, &value, sizeof value);
          }};
}

bool AreFinite(const Scales& scales) {
  bool finite = true;
  scales.ForEachChunk([&](std::span<const float> values) {
    finite = finite && std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
  });
  return finite;
}

}  // namespace

float Scales::operator[](int64_t index) const {
  float value = 0;
  Decode(*tensor.encoding, tensor.bytes.subspan(tensor.encoding->RowBytes(index), tensor.encoding->block_bytes),
         {&value, 1});
  return value;
}

void Scales::ForEachChunk(absl::FunctionRef<void(std::span<const float> values)> visit) const {
  const Encoding& encoding = *tensor.encoding;
  std::array<float, 1024> buffer;
  for (int64_t first = 0; first < size(); first += std::ssize(buffer)) {
    const std::span<float> values(buffer.data(), std::min<int64_t>(std::ssize(buffer), size() - first));
    Decode(encoding, tensor.bytes.subspan(encoding.RowBytes(first), encoding.RowBytes(std::ssize(values))), values);
    visit(values);
  }
}

void PackedModule::Add(TensorRecord record) {
  std::string parameter = record.tensor.source_name.substr(name_.size() + 1);
  stored_.emplace(std::move(parameter), std::move(record));
}

std::string_view PackedModule::TypeOf(std::string_view parameter) const {
  const auto found = stored_.find(parameter);
  return found == stored_.end() ? std::string_view() : found->second.type;
}

bool PackedModule::HasPackedWeight() const {
  const auto found = stored_.find("weight");
  return found != stored_.end() && found->second.tensor.encoding == nullptr;
}

int64_t PackedModule::RowLengthOf(std::string_view parameter) const {
  const auto found = stored_.find(parameter);
  if (found == stored_.end()) return 0;
  const StoredTensor& tensor = found->second.tensor;
  return tensor.shape.empty() || tensor.bytes.empty() ? 0 : tensor.shape.back();
}

absl::StatusOr<StoredTensor> PackedModule::Take(std::string_view parameter, std::string_view type) {
  if (!Has(parameter)) return Reject(parameter, "is missing");
  if (stored_.count(parameter) > 1) return Reject(parameter, "appears twice");
  TensorRecord record = std::move(stored_.extract(stored_.find(parameter)).mapped());
  if (record.type != type) return Reject(parameter, Cat("has the type ", Quoted(record.type), ", and not ", type));
  if (record.tensor.bytes.empty()) return Reject(parameter, "is empty");
  return std::move(record.tensor);
}

absl::StatusOr<StoredTensor> PackedModule::TakeMatrix(std::string_view parameter, std::string_view type) {
  ASSIGN_OR_RETURN(StoredTensor tensor, Take(parameter, type));
  if (tensor.shape.size() != 2) return Misshapen(tensor, "that of a matrix");
  return tensor;
}

absl::StatusOr<Scales> PackedModule::TakeScales(std::string_view parameter) {
  const std::string type(TypeOf(parameter));
  ASSIGN_OR_RETURN(StoredTensor tensor, Take(parameter, type));
  if (tensor.encoding == nullptr) return Refuse(Cat("scales of the type ", Quoted(type)));
  Scales scales = {std::move(tensor)};
  if (!AreFinite(scales)) return Reject(parameter, "holds a scale that is not finite");
  return scales;
}

absl::StatusOr<float> PackedModule::TakeScalar(std::string_view parameter) {
  ASSIGN_OR_RETURN(const Scales scales, TakeScales(parameter));
  if (scales.size() != 1) return Misshapen(scales.tensor, "that of one number");
  if (scales[0] < 0) return Reject(parameter, "is negative");
  return scales[0];
}

absl::Status PackedModule::PutWeight(std::string_view encoding, StoredTensor weight) {
  if (name_.ends_with("_embeddings"))
    return Refuse("a packed table");  // The model would not apply such a table's scales.
  weight.encoding = FindEncoding(encoding);
  if (const int block = weight.encoding->block_size; weight.shape.back() % block != 0) {
    return Refuse(Cat("packed rows of ", weight.shape.back(), " weights (not a multiple of ", block, ")"));
  }
  rows_ = weight.shape[0];
  Put("weight", std::move(weight));
  return absl::OkStatus();
}

void PackedModule::PutScale(float scale) {
  Put("weight_scale", IsTable() ? Filled({rows_, 1}, scale) : Filled({1}, scale));
}

absl::Status PackedModule::PutRowScales(Scales scales) {
  if (scales.size() == 1) {
    PutScale(scales[0]);
    return absl::OkStatus();
  }
  if (scales.size() != rows_ || scales.tensor.shape[0] != rows_)
    return Misshapen(scales.tensor, Cat("[", rows_, ", 1]"));
  scales.tensor.shape = IsTable() ? std::vector<int64_t>{rows_, 1} : std::vector{rows_};
  Put("weight_scale", std::move(scales.tensor));
  return absl::OkStatus();
}

void PackedModule::PutScalar(std::string_view parameter, float value) { Put(parameter, Filled({1}, value)); }

void PackedModule::Put(std::string_view parameter, StoredTensor tensor) {
  tensor.source_name = Cat(name_, ".", parameter);
  const std::string type(tensor.encoding->name);
  made_.push_back({.tensor = std::move(tensor), .type = type});
}

void PackedModule::DropZeroBias() {
  const auto found = stored_.find("bias");
  if (found == stored_.end()) return;
  if (std::ranges::all_of(found->second.tensor.bytes, [](std::byte byte) { return byte == std::byte{0}; })) {
    stored_.erase(found);
  }
}

absl::Status PackedModule::Finish(std::vector<TensorRecord>& records) {
  for (auto& [parameter, record] : stored_) {
    if (!made_.empty() && parameter != "bias") return Refuse(Cat("the tensor ", Quoted(parameter)));
    // gemcut gives these a meaning of its own, so a file's tensor of such a name must not pass through.
    if (std::ranges::count(kSideParameters, parameter) > 0) {
      return Reject(parameter, "has no packed weight beside it, in a format that the model's config names");
    }
    records.push_back(std::move(record));
  }
  std::ranges::move(made_, std::back_inserter(records));
  return absl::OkStatus();
}

absl::Status PackedModule::Refuse(std::string_view feature) const {
  return Unsupported(folder_, Cat(feature, " in ", Quoted(name_)), kUseAnother);
}

absl::Status PackedModule::Reject(std::string_view parameter, std::string_view fault) const {
  return Damaged(folder_, Cat("the tensor ", Quoted(Cat(name_, ".", parameter)), " ", fault));
}

absl::Status PackedModule::Misshapen(const StoredTensor& tensor, std::string_view expected) const {
  return Reject(tensor.source_name.substr(name_.size() + 1),
                Cat("has the shape [", absl::StrJoin(tensor.shape, ", "), "], and not ", expected));
}

}  // namespace gemcut
