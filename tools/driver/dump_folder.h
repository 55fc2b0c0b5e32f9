// The folder of --dump-ir.
#pragma once

#include <nlohmann/json.hpp>

#include "backends/kernel/dump.h"
#include "tools/driver/run_passes.h"
#include "tools/outputs/dump_ledger.h"

namespace gemcut {

class DumpFolder {
 public:
  // With an empty path, it writes nothing. `input` is a graph that the compiler reads, which may be in the folder.
  static absl::StatusOr<DumpFolder> Open(const std::filesystem::path& folder, const std::filesystem::path& input);

  // Writes to the next numbered file. One whose name has a folder goes there, with no number.
  absl::Status Write(std::string_view name, std::string_view summary,
                     llvm::function_ref<void(llvm::raw_ostream&)> print);

  // Returns the callback through which a backend dumps its code.
  // `prefix` tells its files from those of other devices and targets, if there are any.
  Dump ForKernels(const std::string& prefix);

  void Note(const Decision& decision);

  // Writes index.md, and index.json, which also lists the fusions. Removes the files left from an earlier dump.
  absl::Status Finish();

  // Writes a file that the index does not list.
  absl::Status WriteUnlisted(const std::string& name, std::string_view text) {
    return ledger_->Write(name, AsBytes(text));
  }

 private:
  std::optional<DumpLedger> ledger_;
  int number_ = 0;
  nlohmann::json files_ = nlohmann::json::array();
  nlohmann::json decisions_ = nlohmann::json::array();
  std::set<std::string> noted_;
};

// Joins the parts as in "vulkan-kernels.ll". Either may be empty.
inline std::string WithPrefix(std::string_view prefix, std::string_view name) {
  return Cat(prefix, prefix.empty() || name.empty() ? "" : "-", name);
}

}  // namespace gemcut
