// A target's shaders as Metal has compiled them: each on its first use, and kept on disk for the next run.
#pragma once

#include <filesystem>
#include <map>

#include "runtime/devices/gpu/gpu.h"
#include "runtime/devices/metal/objc.h"

namespace gemcut::metal {

class Pipelines {
 public:
  // `folder` is empty to keep nothing. A file there that cannot be read or written only costs time.
  Pipelines(Id gpu, const GpuTraits& traits, Bytes code, const std::filesystem::path& folder);
  Pipelines(const Pipelines&) = delete;
  Pipelines& operator=(const Pipelines&) = delete;
  ~Pipelines();

  absl::StatusOr<Id> Get(const schema::Shader& shader);

 private:
  absl::StatusOr<Owned> Compile(const schema::Shader& shader);
  Owned Build(Id wish, Id* error);

  Id gpu_;
  std::string label_;
  Bytes code_;
  std::filesystem::path file_;
  Owned archive_;
  bool has_grown_ = false;
  std::map<uint64_t, Owned> pipelines_;  // By the offset of their code.
};

}  // namespace gemcut::metal
