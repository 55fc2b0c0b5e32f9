// A folder of dumped files, among which gemcut replaces and removes only those that it wrote and that nobody has
// edited.
#pragma once

#include <map>
#include <vector>

#include "runtime/platform/shared_files.h"

namespace gemcut {

// A hidden file in the folder lists the name and checksum of each dumped file. A line is added before its file is
// written, so the list is complete even after a crash.
class DumpLedger {
 public:
  // `kind` keeps apart two kinds of dump in one folder. `inputs` are never touched, whoever wrote them.
  static absl::StatusOr<DumpLedger> Open(const std::filesystem::path& folder, std::string_view kind,
                                         std::vector<std::filesystem::path> inputs = {});

  // Fails if Write would have to refuse this name.
  absl::Status CheckMayWrite(const std::string& name) const;

  // `name` may have folders.
  absl::Status Write(const std::string& name, Bytes bytes);

  // Removes the files of earlier dumps that this one has not written again.
  absl::Status RemoveStale();

 private:
  DumpLedger() = default;
  bool Owns(const std::string& name) const;

  std::filesystem::path folder_, path_;
  std::vector<std::filesystem::path> inputs_;
  std::multimap<std::string, uint64_t> earlier_;
  std::map<std::string, uint64_t> written_;
};

}  // namespace gemcut
