// The folder of --dump-ir.
#pragma once

#include <nlohmann/json.hpp>

#include "backends/dump.h"
#include "tools/compile/run_passes.h"

namespace gemcut {

class DumpFolder {
 public:
  // With an empty path, it writes nothing. The files that an earlier dump's index lists make way.
  explicit DumpFolder(std::filesystem::path folder);

  // Writes to the next numbered file. One whose name has a folder goes there, with no number.
  absl::Status Write(std::string_view name, std::string_view summary,
                     llvm::function_ref<void(llvm::raw_ostream&)> print);

  // For a backend. `prefix` tells its files from those of other devices and targets, if there are any.
  Dump ForKernels(const std::string& prefix);

  void Note(const Decision& decision);

  // index.md for people, and index.json, which has the fusions too.
  absl::Status WriteIndex() const;

 private:
  std::filesystem::path folder_;
  int number_ = 0;
  nlohmann::json files_ = nlohmann::json::array();
  nlohmann::json decisions_ = nlohmann::json::array();
  std::set<std::string> noted_;
};

// "vulkan-kernels.ll", or either part alone.
inline std::string WithPrefix(std::string_view prefix, std::string_view name) {
  return Cat(prefix, prefix.empty() || name.empty() ? "" : "-", name);
}

}  // namespace gemcut
