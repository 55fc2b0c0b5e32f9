#include "tests/support/writers.h"

#include "absl/strings/str_join.h"
#include "runtime/platform/arithmetic.h"

namespace gemcut {
namespace {

std::string Counting(float first, int64_t count) {
  std::string data;
  for (int64_t i = 0; i < count; ++i) data += Raw<float>(first + i);
  return data;
}

int64_t ElementCount(const std::vector<int64_t>& shape) {
  int64_t count = 1;
  for (const int64_t size : shape) count *= size;
  return count;
}

std::string Padded(std::string bytes, int alignment) {
  bytes.resize(RoundUp(std::ssize(bytes), alignment));
  return bytes;
}

}  // namespace

GgufWriter GgufWriter::Model(const std::string& architecture) {
  GgufWriter writer;
  writer.metadata = {
      {"general.architecture", String(architecture)},
      {architecture + ".embedding_length", U32(8)},
      {architecture + ".block_count", U32(2)},
      {architecture + ".feed_forward_length", U32(12)},
      {architecture + ".context_length", U32(64)},
      {architecture + ".attention.head_count", U32(4)},
      {architecture + ".attention.head_count_kv", U32(2)},
      {architecture + ".attention.layer_norm_rms_epsilon", F32(1e-5f)},
  };
  writer.Add("token_embd.weight", {5, 8});
  return writer;
}

GgufWriter& GgufWriter::With(const std::map<std::string, std::string>& values) {
  const std::string architecture = metadata.at("general.architecture").substr(String("").size());
  for (const auto& [key, value] : values) metadata[Cat(architecture, ".", key)] = value;
  return *this;
}

void GgufWriter::Add(const std::string& name, const std::vector<int64_t>& shape, float first) {
  tensors[name] = {shape, Counting(first, ElementCount(shape))};
}

std::string GgufWriter::Header() const {
  std::string header = "GGUF" + Raw(version) + Raw<uint64_t>(tensors.size()) + Raw<uint64_t>(metadata.size());
  for (const auto& [key, value] : metadata) header += Sized(key) + value;
  uint64_t offset = 0;
  for (const auto& [name, tensor] : tensors) {
    header += Sized(name) + Raw<uint32_t>(tensor.shape.size());
    for (size_t i = tensor.shape.size(); i-- > 0;) header += Raw(tensor.shape[i]);
    header += Raw(tensor.type) + Raw(offset);
    offset += RoundUp(std::ssize(tensor.data), alignment);
  }
  return header;
}

std::string GgufWriter::Contents() const {
  std::string contents = Header();
  for (const auto& [name, tensor] : tensors) contents = Padded(contents, alignment) + tensor.data;
  return contents;
}

absl::StatusOr<Checkpoint> GgufWriter::Open() const {
  const ScratchFolder folder;
  return OpenCheckpoint(folder.Write("model.gguf", Contents()));
}

std::string Safetensors(const std::vector<std::string>& names, float first) {
  std::vector<Counted> tensors;
  tensors.reserve(names.size());
  for (const std::string& name : names) tensors.push_back({name, {5, 2}, first});
  return SafetensorsOf(tensors);
}

std::string SafetensorsOf(const std::vector<Counted>& tensors) {
  std::string header = R"({"__metadata__":{"format":"pt"})";
  std::string data;
  for (const auto& [name, shape, first] : tensors) {
    const size_t start = data.size();
    data += Counting(first, ElementCount(shape));
    header += Cat(",\"", name, R"(":{"dtype":"F32","shape":[)", absl::StrJoin(shape, ","), R"(],"data_offsets":[)",
                  start, ",", data.size(), "]}");
  }
  return Safetensors(header + "} ", data);
}

std::vector<float> ValuesOf(const Checkpoint& checkpoint, const std::string& name) {
  const StoredTensor& tensor = checkpoint.tensors.at(name);
  std::vector<float> values(ElementCount(tensor.shape));
  std::vector<std::byte> buffer;
  Decode(*tensor.encoding, tensor.Rows(0, tensor.RowCount(), buffer), values);
  return values;
}

std::vector<std::string> NamesOf(const Checkpoint& checkpoint) {
  std::vector<std::string> names;
  names.reserve(checkpoint.tensors.size());
  for (const auto& [name, tensor] : checkpoint.tensors) names.push_back(name);
  return names;
}

std::vector<int64_t> WindowsOf(const ModelConfig& config) {
  std::vector<int64_t> windows;
  windows.reserve(config.layers.size());
  for (const LayerConfig& layer : config.layers) windows.push_back(layer.window);
  return windows;
}

testing::Matcher<std::string> Explains(const std::vector<std::string>& parts) {
  std::vector<testing::Matcher<std::string>> all = {testing::HasSubstr("; "), testing::Not(testing::HasSubstr("\n"))};
  for (const std::string& part : parts) all.emplace_back(testing::HasSubstr(part));
  return testing::AllOfArray(all);
}

void ExpectSurvivesDamage(const ScratchFolder& folder, const std::string& name, const std::string& contents,
                          size_t header_size) {
  const auto open = [&](const std::string& bytes) {
    std::filesystem::remove(folder.path() / name);  // Overwriting makes some file systems flush to disk.
    return OpenCheckpoint(folder.Write(name, bytes));
  };
  for (size_t size = 0; size < contents.size(); ++size) {
    ASSERT_THAT(ErrorOf(open(contents.substr(0, size))), Explains({name, size == 0 ? "empty" : "cut short"})) << size;
  }
  for (size_t i = 0; i < header_size; ++i) {
    for (const int mask : {0x01, 0x08, 0xFF}) {
      std::string changed = contents;
      changed[i] ^= mask;
      const absl::StatusOr<Checkpoint> result = open(changed);
      if (!result.ok()) {
        ASSERT_THAT(ErrorOf(result), Explains({folder.path().string()})) << i;
        continue;
      }
      for (const std::string& tensor : NamesOf(*result)) ValuesOf(*result, tensor);
    }
  }
  ASSERT_OK(open(contents));
}

}  // namespace gemcut
