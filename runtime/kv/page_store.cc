#include "runtime/kv/page_store.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "runtime/artifact/format.h"
#include "runtime/platform/paths.h"
#include "runtime/platform/shared_files.h"
#include "runtime/platform/temporary_folder.h"

namespace gemcut {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMostQueuedBytes = int64_t{128} << 20;
// The folder is counted again after this share of its limit is written, since other processes may write too. That much
// is also freed at once.
constexpr int64_t kRecountShare = 16;

struct PageHeader {
  std::array<char, 8> magic = {'G', 'E', 'M', 'C', 'U', 'T', 'K', 'V'};
  PageStore::Digest key;
  uint64_t checksum;

  bool operator==(const PageHeader&) const = default;
};

std::string HexOf(std::span<const uint8_t> bytes) {
  return absl::BytesToHexString(std::string(bytes.begin(), bytes.end()));
}

}  // namespace

absl::StatusOr<std::shared_ptr<PageStore>> PageStore::Open(const fs::path& folder, int64_t limit, Notice notice) {
  RETURN_IF_ERROR(MakeFolder(folder));
  RETURN_IF_ERROR(MakePrivateFolder(folder / "gemcut-kv"));  // Nothing else in the user's folder is touched.
  return std::shared_ptr<PageStore>(new PageStore(folder / "gemcut-kv", limit, std::move(notice)));
}

PageStore::PageStore(fs::path folder, int64_t limit, Notice notice)
    : folder_(std::move(folder)), limit_(limit), notice_(std::move(notice)) {
  Shrink(0);
  writer_ = std::thread([this] { Work(); });
}

PageStore::~PageStore() {
  {
    const std::lock_guard lock(mutex_);
    is_closing_ = true;
  }
  changed_.notify_all();
  writer_.join();
}

fs::path PageStore::PathOf(const Name& name) const {
  const std::string key = HexOf(name.key);
  return folder_ / HexOf(std::span(name.tenant).first(8)) / key.substr(0, 2) / key;
}

bool PageStore::Has(const Name& name) const {
  std::error_code ignored;
  return IsRegularFile(PathOf(name), ignored);
}

bool PageStore::Touch(const Name& name, Rank rank) {
  const std::lock_guard lock(mutex_);
  if (std::ranges::any_of(queue_, [&](const Pending& pending) { return pending.name.key == name.key; })) return true;
  std::error_code error;
  fs::last_write_time(PathOf(name), rank, error);
  return !error;
}

std::optional<std::string> PageStore::Read(const Name& name, size_t size) const {
  absl::StatusOr<std::string> file = ReadFile(PathOf(name), sizeof(PageHeader) + size);
  if (file.ok() && file->size() == sizeof(PageHeader) + size) {
    const auto header = ReadUnaligned<PageHeader>(file->data());
    file->erase(0, sizeof header);
    if (header == PageHeader{.key = name.key, .checksum = Checksum(AsBytes(*file))}) return *std::move(file);
  }
  std::error_code ignored;
  fs::remove(PathOf(name), ignored);
  return std::nullopt;
}

bool PageStore::is_behind() const {
  const std::lock_guard lock(mutex_);
  return queued_bytes_ >= kMostQueuedBytes;
}

void PageStore::Write(const Name& name, std::string page, Rank rank) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return queued_bytes_ < kMostQueuedBytes; });
  queued_bytes_ += std::ssize(queue_.emplace_back(Pending{name, std::move(page), rank}).page);
  changed_.notify_all();
}

void PageStore::Work() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return is_closing_ || !queue_.empty(); });
    if (queue_.empty()) return;
    const Pending& next = queue_.front();
    lock.unlock();
    absl::Status status;
    try {
      status = WriteNow(next);
    } catch (const std::exception& exception) {
      status = StatusOfException(exception);
    }
    if (!status.ok() && notice_)
      std::exchange(notice_, nullptr)(Cat("not all prompts are kept on disk: ", status.message()));
    lock.lock();
    queued_bytes_ -= std::ssize(next.page);
    queue_.pop_front();
    changed_.notify_all();
  }
}

absl::Status PageStore::WriteNow(const Pending& pending) {
  const int64_t size = int64_t{sizeof(PageHeader)} + std::ssize(pending.page);
  if (size > limit_) return Invalid("a page of ", size, " bytes is over the cache's limit; raise it");
  if (counted_ + written_ + size > limit_ || written_ > limit_ / kRecountShare) Shrink(size + limit_ / kRecountShare);
  const fs::path path = PathOf(pending.name);
  RETURN_IF_ERROR(MakeFolder(folder_.parent_path()));  // The user may have deleted it.
  RETURN_IF_ERROR(MakePrivateFolder(folder_));
  RETURN_IF_ERROR(MakeFolder(path.parent_path()));
  const PageHeader header = {.key = pending.name.key, .checksum = Checksum(AsBytes(pending.page))};
  ASSIGN_OR_RETURN(const auto file, AtomicFile::Create(path));
  RETURN_IF_ERROR(file->WriteAt(0, std::as_bytes(std::span(&header, 1))));
  RETURN_IF_ERROR(file->WriteAt(sizeof header, AsBytes(pending.page)));
  RETURN_IF_ERROR(file->Commit());
  written_ += size;
  std::error_code ignored;
  fs::last_write_time(path, pending.rank, ignored);
  return absl::OkStatus();
}

// Counts the files, and removes the lowest until `room` bytes are free.
void PageStore::Shrink(int64_t room) {
  std::vector<std::tuple<Rank, int64_t, fs::path>> files;
  counted_ = written_ = 0;
  std::error_code error, gone;
  for (fs::recursive_directory_iterator it(folder_, error), end; !error && it != end; it.increment(error)) {
    if (it->is_directory(gone)) RemoveAbandonedTemporaries(it->path());
    const auto size = static_cast<int64_t>(it->file_size(gone));
    if (gone || it->path().extension() == ".partial") continue;
    files.emplace_back(it->last_write_time(gone), size, it->path());
    counted_ += size;
  }
  std::ranges::sort(files);
  for (const auto& [rank, size, path] : files) {
    if (counted_ + room <= limit_) break;
    if (fs::remove(path, gone)) counted_ -= size;
  }
}

}  // namespace gemcut
