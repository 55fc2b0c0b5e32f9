#include "frontend/quantized/stacks.h"

#include "absl/strings/str_join.h"
#include "frontend/checkpoint/errors.h"
#include "frontend/checkpoint/limits.h"

namespace gemcut {
namespace {

constexpr std::string_view kExperts = ".experts.";
constexpr std::string_view kProjection = "_proj";

}  // namespace

bool IsFp8Stack(const TensorRecord& record) {
  const std::string& name = record.tensor.source_name;
  if (name.find(kExperts) == std::string::npos) return false;
  return (name.ends_with(kProjection) && record.type == "F8_E4M3") || name.ends_with("_proj_scale_inv");
}

absl::Status SplitFp8Stack(const std::filesystem::path& folder, const TensorRecord& stack, int64_t experts,
                           std::vector<TensorRecord>& records) {
  const std::string& name = stack.tensor.source_name;
  const std::vector<int64_t>& shape = stack.tensor.shape;
  if (shape.empty() || shape[0] != experts || experts == 0) {
    return Damaged(folder, Cat(Quoted(name), " has the shape [", absl::StrJoin(shape, ", "), "], but the config has ",
                               experts, " experts"));
  }
  // Every part has a copy of the name.
  if (name.size() > kMaxStackNameBytes)
    return OverLimit(folder, "bytes in a tensor's name", name.size(), kMaxStackNameBytes);
  if (std::ssize(records) + experts > kMaxFolderTensors)
    return OverLimit(folder, "tensors", records.size() + experts, kMaxFolderTensors);
  const size_t module = name.find(kExperts) + kExperts.size();
  const size_t suffix = name.rfind(kProjection) + kProjection.size();
  const size_t size = stack.tensor.bytes.size() / experts;
  for (int64_t expert = 0; expert < experts; ++expert) {
    StoredTensor& part = records.emplace_back(stack).tensor;
    part.source_name =
        Cat(name.substr(0, module), expert, ".", name.substr(module, suffix - module), ".weight", name.substr(suffix));
    part.shape.erase(part.shape.begin());
    part.bytes = part.bytes.subspan(expert * size, size);
  }
  return absl::OkStatus();
}

}  // namespace gemcut
