#include "tools/outputs/dump_ledger.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "runtime/artifact/format.h"
#include "runtime/platform/input_log.h"

namespace gemcut {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMostLedgerBytes = size_t{64} << 20;

std::string LedgerLine(const std::string& name, uint64_t checksum) { return Cat(checksum, " ", name, "\n"); }

}  // namespace

absl::StatusOr<DumpLedger> DumpLedger::Open(const fs::path& folder, std::string_view kind,
                                            std::vector<fs::path> inputs) {
  RETURN_IF_ERROR(MakeFolder(folder));
  DumpLedger ledger;
  ledger.folder_ = folder;
  ledger.path_ = folder / Cat(".gemcut-", kind);
  ledger.inputs_ = std::move(inputs);
  const std::string text = ReadFile(ledger.path_, kMostLedgerBytes).value_or("");
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    const std::pair<std::string, std::string> parts = absl::StrSplit(line, absl::MaxSplits(' ', 1));
    const fs::path name = parts.second;
    const bool is_inside = name.is_relative() && std::find(name.begin(), name.end(), "..") == name.end();
    if (uint64_t checksum = 0; is_inside && absl::SimpleAtoi(parts.first, &checksum)) {
      ledger.earlier_.emplace(name.string(), checksum);
    }
  }
  return ledger;
}

bool DumpLedger::Owns(const std::string& name) const {
  const fs::path path = folder_ / name;
  std::error_code ignored;
  const auto is_this = [&](const fs::path& input) { return fs::equivalent(input, path, ignored); };
  if (fs::is_symlink(path, ignored) || std::ranges::any_of(inputs_, is_this)) return false;
  const auto file = MappedFile::Open(path);
  if (!file.ok()) return false;
  const uint64_t checksum = Checksum((*file)->bytes());
  const auto [first, last] = earlier_.equal_range(name);
  return std::any_of(first, last, [&](const auto& known) { return known.second == checksum; });
}

absl::Status DumpLedger::CheckMayWrite(const std::string& name) const {
  if (written_.contains(name) || !IsListed(folder_ / name) || Owns(name)) return absl::OkStatus();
  return Invalid("the dump would replace ", folder_ / name, ", which ",
                 earlier_.contains(name) ? "was edited or is an input" : "gemcut did not write there",
                 "; move that file, or name another folder");
}

absl::Status DumpLedger::Write(const std::string& name, Bytes bytes) {
  RETURN_IF_ERROR(CheckMayWrite(name));
  RETURN_IF_ERROR(MakeFolder((folder_ / name).parent_path()));
  ASSIGN_OR_RETURN(const auto ledger, ResumableFile::Open(path_));
  RETURN_IF_ERROR(ledger->Append(AsBytes(LedgerLine(name, written_[name] = Checksum(bytes)))));
  return WriteFile(folder_ / name, bytes);
}

absl::Status DumpLedger::RemoveStale() {
  std::string text;
  for (const auto& [name, checksum] : written_) text += LedgerLine(name, checksum);
  for (const auto& [name, checksum] : earlier_) {
    if (written_.contains(name)) continue;
    if (std::error_code ignored; Owns(name)) fs::remove(folder_ / name, ignored);
    if (IsListed(folder_ / name)) text += LedgerLine(name, checksum);
  }
  return WriteFile(path_, AsBytes(text));
}

}  // namespace gemcut
