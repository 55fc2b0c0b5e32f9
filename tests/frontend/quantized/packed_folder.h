// A folder of quantized safetensors, built tensor by tensor.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "tests/support/writers.h"

namespace gemcut {

inline std::string Floats(const std::vector<float>& values) {
  std::string data;
  for (const float value : values) data += Raw(value);
  return data;
}

// One layer of width 64, with a float table. Tests fill in its up_proj.
class PackedFolder : public testing::Test {
 protected:
  static constexpr const char* kModule = "model.layers.0.mlp.up_proj";

  PackedFolder() { SetTensor("model.embed_tokens.weight", "F32", {2, 64}, Floats({1})); }

  // `data` is repeated to fill the tensor.
  void SetTensor(const std::string& name, const std::string& type, const std::vector<int64_t>& shape,
                 const std::string& data) {
    size_t size = type.ends_with("64") ? 8 : type.ends_with("32") ? 4 : type.ends_with("16") ? 2 : 1;
    for (const int64_t axis : shape) size *= axis;
    std::string filled;
    while (filled.size() < size) filled += data;
    tensors_[name] = {type, shape, filled.substr(0, size)};
  }
  void Set(const std::string& parameter, const std::string& type, const std::vector<int64_t>& shape,
           const std::string& data) {
    SetTensor(Cat(kModule, ".", parameter), type, shape, data);
  }
  void Erase(const std::string& parameter) { tensors_.erase(Cat(kModule, ".", parameter)); }

  absl::StatusOr<Checkpoint> Open() {
    folder_.Write("config.json", Cat("{", model_, R"(, "num_hidden_layers": 1, "hidden_size": 64, )",
                                     R"("tie_word_embeddings": true, "quantization_config": {)", quantization_, "}}"));
    std::vector<std::string> entries;
    std::string data;
    for (const auto& [name, tensor] : tensors_) {
      entries.push_back(Cat("\"", name, R"(": {"dtype": ")", tensor.type, R"(", "shape": [)",
                            absl::StrJoin(tensor.shape, ","), R"(], "data_offsets": [)", data.size(), ",",
                            data.size() + tensor.data.size(), "]}"));
      data += tensor.data;
    }
    folder_.Write("model.safetensors", Safetensors(Cat("{", absl::StrJoin(entries, ","), "}"), data));
    return OpenCheckpoint(folder_.path());
  }
  std::string Error() { return ErrorOf(Open()); }

  // These open the folder, and give a parameter of the module.
  std::vector<float> Values(const std::string& parameter) { return ValuesOf(Must(Open()), Key(parameter)); }
  std::string Form(const std::string& parameter) {
    const Checkpoint checkpoint = Must(Open());
    const auto found = checkpoint.tensors.find(Key(parameter));
    if (found == checkpoint.tensors.end()) return "absent";
    return Cat(absl::StrJoin(found->second.shape, "x"), " ", found->second.encoding->name);
  }

  struct Tensor {
    std::string type;
    std::vector<int64_t> shape;
    std::string data;
  };

  std::string model_ = R"("model_type": "mistral")";
  std::string quantization_;  // What quantization_config holds.
  std::map<std::string, Tensor> tensors_;
  ScratchFolder folder_;

 private:
  static std::string Key(const std::string& parameter) { return "layers.0.mlp.up_proj." + parameter; }
};

// `count` values from `first` on.
inline std::vector<float> Slice(const std::vector<float>& values, int first, int count) {
  return {values.begin() + first, values.begin() + first + count};
}

}  // namespace gemcut
