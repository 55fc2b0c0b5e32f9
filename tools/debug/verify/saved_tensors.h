// The primitives' values as .npy files: those that --save writes, and those that --against reads.
#pragma once

#include <map>

#include "tools/debug/verify/fault.h"
#include "tools/debug/verify/request.h"

namespace gemcut::verify {

class SavedTensors {
 public:
  // A GGUF file may keep each pair of RoPE together, where transformers has them half a head apart. `paired_head_size`
  // is then the size of a head, and otherwise 0.
  static absl::StatusOr<SavedTensors> Open(const Request& request, int64_t paired_head_size);

  bool Wants(const std::string& name) const { return files_.contains(name) || Saves(name); }

  // Appends `rows` to those already gathered under this name.
  void Add(const std::string& name, mlir::Type type, const Tensor& rows);

  // These do nothing without --save and --against. Each adds its outcome to the report. `ids` are the tokens that ran.
  absl::Status Save(std::span<const int32_t> ids, nlohmann::json& report) const;
  absl::StatusOr<Fault> Compare(nlohmann::json& report) const;

 private:
  struct Gathered {
    std::string name;
    mlir::Type type;
    Tensor rows;
  };

  bool Saves(const std::string& name) const;
  absl::StatusOr<Tensor> ReadLike(const Gathered& ours) const;

  Request request_;
  int64_t paired_head_size_ = 0;
  std::map<std::string, std::filesystem::path> files_;
  std::vector<Gathered> gathered_;  // In the order of the graph.
  std::map<std::string, size_t> places_;
};

}  // namespace gemcut::verify
