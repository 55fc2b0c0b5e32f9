// gemcut cache: lists and removes compiled models, and limits their size.
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "runtime/platform/sizes.h"
#include "tools/cache/compile_cache.h"
#include "tools/gemcut/console.h"
#include "tools/gemcut/verbs.h"
#include "tools/terminal/format.h"

namespace gemcut::cli {
namespace {

absl::Status ListEntries(const CompileCache& cache) {
  ASSIGN_OR_RETURN(const std::vector<CacheEntry> entries, cache.List());
  ASSIGN_OR_RETURN(const int64_t limit, cache.Limit());
  int width = 4;
  for (const CacheEntry& entry : entries) width = std::max(width, static_cast<int>(entry.name.size()));
  const auto row = [&](const std::string& name, const std::string& size, const std::string& age, std::string source) {
    absl::StripTrailingAsciiWhitespace(&source);
    return Printable(absl::StrFormat("%-*s  %9s  %12s  %s\n", width, name, size, age, source));
  };
  std::string table = entries.empty() ? "" : row("NAME", "SIZE", "LAST USED", "MODEL");
  int64_t total = 0;
  for (const CacheEntry& entry : entries) {
    const std::chrono::duration<double> age = std::chrono::system_clock::now() - entry.last_use;
    table += row(entry.name, FormatBytes(entry.bytes), FormatDuration(std::max(0.0, age.count())) + " ago",
                 Cat(entry.source, " ", absl::StrJoin(entry.flags, " ")));
    total += entry.bytes;
  }
  return Print(table +
               Printable(Cat(FormatBytes(total), " of ", FormatBytes(limit), " used in ", cache.folder(), "\n")));
}

absl::Status PrintRemoved(const absl::StatusOr<std::vector<CacheEntry>>& removed) {
  RETURN_IF_ERROR(removed.status());
  for (const CacheEntry& entry : *removed) {
    RETURN_IF_ERROR(Print(Printable(Cat("removed ", entry.name, " (", FormatBytes(entry.bytes), ")\n"))));
  }
  return absl::OkStatus();
}

absl::Status RemoveEntries(const CompileCache& cache, const CacheOptions& options) {
  if (options.all) return PrintRemoved(cache.RemoveAll());
  if (options.names.empty()) return UsageError("nothing to remove; give a name from `gemcut cache list`, or --all");
  for (const std::string& name : options.names) RETURN_IF_ERROR(PrintRemoved(cache.Remove(name)));
  return absl::OkStatus();
}

absl::Status Limit(const CompileCache& cache, const std::optional<std::string>& size) {
  if (size) {
    ASSIGN_OR_RETURN(const int64_t bytes, ParseSize(*size));
    RETURN_IF_ERROR(cache.SetLimit(bytes));
  }
  ASSIGN_OR_RETURN(const int64_t limit, cache.Limit());
  return Print(FormatBytes(limit) + "\n");
}

}  // namespace

absl::Status Cache(const CacheOptions& options) {
  ASSIGN_OR_RETURN(const std::filesystem::path folder, CompileCache::DefaultFolder());
  const CompileCache cache(folder);
  if (options.action == CacheOptions::Action::kRemove) return RemoveEntries(cache, options);
  if (options.action == CacheOptions::Action::kLimit) return Limit(cache, options.limit);
  return ListEntries(cache);
}

}  // namespace gemcut::cli
