// The cache's folder holds:
//
//   NAME.gemcut       an artifact
//   NAME.json         its record, with what the compiler read; written last, removed first, and touched at each use
//   NAME.*.partial    an artifact that has no record yet
//   locks/NAME.lock   held by whoever changes any of these
//   limit             the size limit in bytes
#include "tools/cache/compile_cache.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <optional>
#include <random>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "runtime/platform/environment.h"
#include "runtime/platform/input_log.h"
#include "runtime/platform/shared_files.h"
#include "runtime/platform/temporary_folder.h"
#include "tools/cache/key.h"

namespace gemcut {
namespace {

namespace fs = std::filesystem;

constexpr const char* kLimitFile = "limit";
constexpr size_t kRecordBytesLimit = 16 << 20;

// A path need not be UTF-8, as JSON must.
fs::path UnescapedPath(const std::string& escaped) {
  std::string path;
  return absl::CUnescape(escaped, &path) ? path : "";
}

// The files of one name.
class Slot {
 public:
  Slot(fs::path folder, std::string name) : folder_(std::move(folder)), name_(std::move(name)) {}

  fs::path artifact() const { return folder_ / Cat(name_, ".gemcut"); }
  fs::path record() const { return folder_ / Cat(name_, ".json"); }
  fs::path lock() const { return folder_ / "locks" / Cat(name_, ".lock"); }

  // Empty unless the record is sound, the artifact is whole, and the entry is up to date for `request` if that is
  // given.
  std::optional<CacheEntry> Read(const CompileRequest* request = nullptr) const try {
    const auto json = nlohmann::json::parse(ReadFile(record(), kRecordBytesLimit).value_or("{}"));
    if (request != nullptr && (json.at("compiler") != absl::CEscape(request->compiler) ||
                               InputLog::FirstChange(json.at("inputs").get<std::string>()))) {
      return std::nullopt;
    }
    const auto bytes = json.at("bytes").get<int64_t>();
    if (std::cmp_not_equal(fs::file_size(artifact()), bytes)) return std::nullopt;
    const auto last_use = std::chrono::time_point_cast<std::chrono::system_clock::duration>(
        std::chrono::file_clock::to_sys(fs::last_write_time(record())));
    return CacheEntry{name_,
                      json.at("source"),
                      json.at("flags"),
                      artifact(),
                      bytes,
                      last_use,
                      UnescapedPath(json.value("checkpoint", ""))};
  } catch (const std::exception&) {
    return std::nullopt;
  }

  // A read-only cache still serves its entries.
  void MarkUsed() const {
    std::error_code ignored;
    fs::last_write_time(record(), std::chrono::file_clock::now(), ignored);
  }

  // Needs the lock.
  absl::Status Fill(const CompileRequest& request, const CompileCache::Compile& compile) const {
    RETURN_IF_ERROR(Clear());
    // The output gets a unique name, since the compiler that a killed process started may still be writing.
    const fs::path output = folder_ / Cat(name_, ".", std::random_device()(), ".partial");
    ASSIGN_OR_RETURN(const std::string inputs, compile(output));
    std::error_code error;
    const uintmax_t bytes = fs::file_size(output, error);
    if (!error) fs::rename(output, artifact(), error);
    if (error) return FileError("write", artifact(), error.value());
    const nlohmann::json json = {
        {"source", request.source}, {"checkpoint", absl::CEscape(PlaceOf(request.checkpoint).value_or("").string())},
        {"flags", request.flags},   {"compiler", absl::CEscape(request.compiler)},
        {"inputs", inputs},         {"bytes", bytes}};
    return WriteFile(record(), AsBytes(json.dump(1, ' ', false, nlohmann::json::error_handler_t::replace)));
  }

  // Needs the lock. A process that has the artifact mapped goes on unharmed.
  absl::Status Clear() const {
    for (const fs::path& file : {record(), artifact()}) {
      std::error_code error;
      fs::remove(file, error);
      if (error) return FileError("remove", file, error.value());
    }
    return absl::OkStatus();
  }

  // False if another process is at work on the entry.
  absl::StatusOr<bool> TryClear() const {
    ASSIGN_OR_RETURN(const auto held, FileLock::TryAcquire(lock()));
    if (held) RETURN_IF_ERROR(Clear());
    return held != nullptr;
  }

 private:
  fs::path folder_;
  std::string name_;
};

absl::StatusOr<std::vector<fs::path>> FilesIn(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code error;
  for (fs::directory_iterator it(folder, error), end; !error && it != end; it.increment(error)) {
    files.push_back(it->path());
  }
  if (error && error != std::errc::no_such_file_or_directory) return FileError("read", folder, error.value());
  return files;
}

std::string NameOf(const fs::path& file) {
  const std::string name = file.filename().string();
  return name.substr(0, name.find('.'));
}

// Removes what killed and failed compiles left, as far as it can. A lock tells them from those under way.
void Sweep(const fs::path& folder) {
  RemoveAbandonedTemporaries(folder);
  for (const fs::path& file : FilesIn(folder).value_or(std::vector<fs::path>())) {
    const Slot slot(folder, NameOf(file));
    const bool of_an_entry = file == slot.artifact() || file == slot.record();
    const auto is_leftover = [&] { return file.extension() == ".partial" || (of_an_entry && !slot.Read()); };
    if (!IsEntryName(NameOf(file)) || !is_leftover()) continue;
    const auto lock = FileLock::TryAcquire(slot.lock());
    std::error_code ignored;
    if (lock.ok() && *lock && is_leftover()) fs::remove(file, ignored);
  }
}

absl::Status Evict(const CompileCache& cache, int64_t limit, std::string_view spared) {
  ASSIGN_OR_RETURN(std::vector<CacheEntry> entries, cache.List());
  int64_t total = 0;
  for (const CacheEntry& entry : entries) total += entry.bytes;
  for (; total > limit && !entries.empty(); entries.pop_back()) {
    if (entries.back().name == spared) continue;
    ASSIGN_OR_RETURN(const bool cleared, Slot(cache.folder(), entries.back().name).TryClear());
    if (cleared) total -= entries.back().bytes;
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<CacheEntry>> RemoveEach(const fs::path& folder, const std::vector<CacheEntry>& entries) {
  Sweep(folder);
  std::vector<CacheEntry> removed;
  for (const CacheEntry& entry : entries) {
    ASSIGN_OR_RETURN(const bool cleared, Slot(folder, entry.name).TryClear());
    if (cleared) removed.push_back(entry);
  }
  return removed;
}

}  // namespace

absl::StatusOr<fs::path> CompileCache::DefaultFolder() {
  const fs::path caches = UserCacheFolder();
  if (caches.empty()) return Invalid("there is no home folder to keep compiled models in; set XDG_CACHE_HOME");
  return caches / "gemcut";
}

absl::StatusOr<fs::path> CompileCache::GetOrCompile(const CompileRequest& request, const Compile& compile,
                                                    const std::function<void()>& on_wait) const {
  ASSIGN_OR_RETURN(const std::string name, EntryName(request));
  const Slot slot(folder_, name);
  Sweep(folder_);
  if (slot.Read(&request)) {
    slot.MarkUsed();
    return slot.artifact();
  }

  ASSIGN_OR_RETURN(const int64_t limit, Limit());
  bool told = false;
  const auto tell_once = [&] {
    if (on_wait && !std::exchange(told, true)) on_wait();
  };
  ASSIGN_OR_RETURN(auto lock, FileLock::Acquire(slot.lock(), tell_once));
  if (!slot.Read(&request)) {
    if (absl::Status status = slot.Fill(request, compile); !status.ok()) {
      lock.reset();
      Sweep(folder_);
      return status;
    }
  }
  slot.MarkUsed();
  RETURN_IF_ERROR(Evict(*this, limit, name));
  return slot.artifact();
}

bool CompileCache::Has(const CompileRequest& request) const {
  const absl::StatusOr<std::string> name = EntryName(request);
  return name.ok() && Slot(folder_, *name).Read(&request);
}

absl::StatusOr<std::vector<CacheEntry>> CompileCache::List() const {
  ASSIGN_OR_RETURN(const std::vector<fs::path> files, FilesIn(folder_));
  std::vector<CacheEntry> entries;
  for (const fs::path& file : files) {
    const Slot slot(folder_, NameOf(file));
    if (file != slot.record()) continue;
    if (std::optional<CacheEntry> entry = slot.Read()) entries.push_back(*std::move(entry));
  }
  std::ranges::sort(entries, std::ranges::greater(), &CacheEntry::last_use);
  return entries;
}

absl::StatusOr<std::vector<CacheEntry>> CompileCache::Remove(std::string_view name_or_source) const {
  ASSIGN_OR_RETURN(std::vector<CacheEntry> entries, List());
  std::erase_if(
      entries, [&](const CacheEntry& entry) { return entry.name != name_or_source && entry.source != name_or_source; });
  if (entries.empty()) {
    return absl::NotFoundError(Cat("the cache has no entry ", name_or_source, "; see `gemcut cache list` for names"));
  }
  return RemoveEach(folder_, entries);
}

absl::StatusOr<std::vector<CacheEntry>> CompileCache::RemoveAll() const {
  ASSIGN_OR_RETURN(const std::vector<CacheEntry> entries, List());
  return RemoveEach(folder_, entries);
}

absl::StatusOr<int64_t> CompileCache::Limit() const {
  const fs::path file = folder_ / kLimitFile;
  std::error_code ignored;
  if (!fs::exists(file, ignored)) return kDefaultLimit;
  ASSIGN_OR_RETURN(const std::string text, ReadFile(file, kRecordBytesLimit));
  if (int64_t bytes = 0; absl::SimpleAtoi(text, &bytes) && bytes >= 0) return bytes;
  return Invalid(file, " does not hold a number of bytes; remove it, or set the cache's limit again");
}

absl::Status CompileCache::SetLimit(int64_t bytes) const {
  if (bytes < 0) return Invalid("the cache's limit cannot be negative; give a size of zero or more");
  Sweep(folder_);
  ASSIGN_OR_RETURN(const auto lock, FileLock::Acquire(Slot(folder_, kLimitFile).lock()));
  RETURN_IF_ERROR(WriteFile(folder_ / kLimitFile, AsBytes(Cat(bytes, "\n"))));
  return Evict(*this, bytes, "");
}

}  // namespace gemcut
