#include "frontend/checkpoint/safetensors.h"

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>
#include <set>

#include "absl/strings/ascii.h"
#include "frontend/checkpoint/errors.h"
#include "frontend/checkpoint/json_file.h"
#include "frontend/checkpoint/limits.h"

namespace gemcut {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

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
  const Encoding* encoding = FindEncoding(absl::AsciiStrToLower(record.type));
  if (encoding == nullptr || encoding->quantized()) return record;
  record.tensor.encoding = encoding;
  ASSIGN_OR_RETURN(const uint64_t size, StoredSize(path, record.tensor));
  if (size == record.size) return record;
  return Damaged(path, Cat("the tensor ", Quoted(name), " has ", record.size, " bytes, but its shape needs ", size));
}

}  // namespace

bool IsPlainFileName(const std::string& name) {
  const auto is_odd = [](char c) { return c == '/' || c == '\\' || absl::ascii_iscntrl(c); };
  return !name.empty() && name != "." && name != ".." && std::ranges::none_of(name, is_odd);
}

absl::StatusOr<std::vector<TensorRecord>> ReadSafetensors(const fs::path& path, Bytes file) {
  ASSIGN_OR_RETURN(const std::string_view text, FindHeader(path, file));
  absl::StatusOr<json> header = ParseJsonObject(text, path);
  if (!header.ok()) return Damaged(path, Cat("its header is not valid JSON of at most ", kMaxJsonDepth, " levels"));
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

absl::StatusOr<std::vector<TensorRecord>> OpenSafetensors(const fs::path& path, Checkpoint& checkpoint) {
  absl::StatusOr<std::unique_ptr<MappedFile>> file = MappedFile::Open(path);
  if (absl::IsNotFound(file.status())) return Missing(path);
  RETURN_IF_ERROR(file.status());
  return ReadSafetensors(path, checkpoint.files.emplace_back(*std::move(file))->bytes());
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
