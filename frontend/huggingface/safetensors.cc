#include "frontend/huggingface/safetensors.h"

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>
#include <set>

#include "absl/strings/ascii.h"
#include "frontend/checkpoint/errors.h"
#include "frontend/checkpoint/json_file.h"
#include "frontend/checkpoint/limits.h"
#include "runtime/platform/json_limits.h"

namespace gemcut {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

struct Type {
  std::string_view name;
  int bytes;
  std::string_view encoding;  // Empty for a type that means nothing without a quantization config.
};

// The types that gemcut can read. A tensor of another type is an error only if the model needs it.
constexpr Type kTypes[] = {{"F32", 4, "f32"}, {"F16", 2, "f16"}, {"BF16", 2, "bf16"}, {"F8_E4M3", 1, ""}, {"U8", 1, ""},
                           {"I8", 1, ""},     {"I32", 4, ""},    {"U32", 4, ""},      {"I64", 8, ""}};

// A file is the header's length, the header, then the data.
absl::StatusOr<std::string_view> FindHeader(const fs::path& path, Bytes file) {
  RETURN_IF_ERROR(CheckNotPlaceholder(path, file));
  uint64_t length = 0;
  if (file.size() <= sizeof length) return CutShort(path, file.size(), sizeof length + 1);
  std::memcpy(&length, file.data(), sizeof length);
  const std::string_view rest = AsText(file).substr(sizeof length);
  if (!rest.starts_with('{')) return Invalid(path, " is not a safetensors file; download it again");
  if (length > kMaxJsonBytes) return OverLimit(path, "bytes of header", length, kMaxJsonBytes);
  if (length > rest.size()) return CutShort(path, file.size(), sizeof length + length);
  return rest.substr(0, length);
}

std::optional<std::vector<int64_t>> ReadSizes(const json& entry, const char* key) {
  const auto is_size = [](const json& v) { return v.is_number_unsigned() && v.get<uint64_t>() <= kMaxTensorOffset; };
  const auto list = entry.find(key);
  if (list == entry.end() || !list->is_array() || list->size() > kMaxRank) return std::nullopt;
  if (!std::all_of(list->begin(), list->end(), is_size)) return std::nullopt;
  return list->get<std::vector<int64_t>>();
}

absl::StatusOr<TensorRecord> ReadRecord(const fs::path& path, const std::string& name, const json& entry) {
  const auto type = entry.find("dtype");
  const auto shape = ReadSizes(entry, "shape");
  const auto range = ReadSizes(entry, "data_offsets");
  if (type == entry.end() || !type->is_string() || !shape || !range || range->size() != 2 ||
      range->front() > range->back()) {
    return Damaged(path, Cat("the tensor ", Quoted(name), " lacks a valid dtype, shape or data_offsets"));
  }
  TensorRecord record = {.tensor = {.source_name = name, .shape = *shape}, .type = type->get<std::string>()};
  record.offset = range->front();
  record.size = range->back() - range->front();
  const Type* known = std::ranges::find(kTypes, record.type, &Type::name);
  if (known == std::end(kTypes)) return record;
  record.tensor.encoding = FindEncoding(known->encoding);
  const StoredTensor as_f32 = {.source_name = name, .shape = *shape, .encoding = FindEncoding("f32")};
  ASSIGN_OR_RETURN(const uint64_t f32_size, StoredSize(path, as_f32));
  const uint64_t size = f32_size / sizeof(float) * known->bytes;
  if (size == record.size) return record;
  return Damaged(path, Cat("the tensor ", Quoted(name), " has ", record.size, " bytes, but its shape needs ", size));
}

}  // namespace

bool IsPlainFileName(const std::string& name) {
  const auto is_odd = [](char c) { return c == '/' || c == '\\' || absl::ascii_iscntrl(c); };
  return !name.empty() && name != "." && name != ".." && std::ranges::none_of(name, is_odd);
}

absl::StatusOr<std::vector<TensorRecord>> OpenSafetensors(const fs::path& path, Checkpoint& checkpoint) {
  absl::StatusOr<std::unique_ptr<MappedFile>> mapped = MappedFile::Open(path);
  if (absl::IsNotFound(mapped.status())) return Missing(path);
  RETURN_IF_ERROR(mapped.status());
  const Bytes file = checkpoint.files.emplace_back(*std::move(mapped))->bytes();
  ASSIGN_OR_RETURN(const std::string_view text, FindHeader(path, file));
  absl::StatusOr<json> header = ParseJsonObject(text, path);
  if (!header.ok()) return Damaged(path, Cat("its header is not valid JSON of at most ", kMostJsonDepth, " levels"));
  header->erase("__metadata__");
  if (header->size() > kMaxTensors) return OverLimit(path, "tensors", header->size(), kMaxTensors);
  std::vector<TensorRecord> records;
  for (const auto& [name, entry] : header->items()) {
    ASSIGN_OR_RETURN(TensorRecord record, ReadRecord(path, name, entry));
    record.offset += sizeof(uint64_t) + text.size();
    record.shard = path;
    records.push_back(std::move(record));
  }
  RETURN_IF_ERROR(LocateTensors(path, file, records));
  return records;
}

absl::StatusOr<std::vector<fs::path>> ReadShardIndex(const fs::path& path) {
  ASSIGN_OR_RETURN(json index, ReadJsonFile(path));
  const json& weight_map = index["weight_map"];
  if (!weight_map.is_object() || weight_map.empty()) return Damaged(path, "it has no weight_map");
  std::set<std::string> names;
  for (const json& name : weight_map) {
    if (!name.is_string()) return Damaged(path, "its weight_map holds something other than file names");
    names.insert(name.get<std::string>());
  }
  if (names.size() > kMaxFiles) return OverLimit(path, "files", names.size(), kMaxFiles);
  std::vector<fs::path> shards;
  for (const std::string& name : names) {
    if (!IsPlainFileName(name)) return Damaged(path, Cat(Quoted(name), " is not a file in its own folder"));
    shards.push_back(path.parent_path() / name);
  }
  return shards;
}

}  // namespace gemcut
