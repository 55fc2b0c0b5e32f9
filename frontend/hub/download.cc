#include "frontend/hub/download.h"

#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <memory>

#include "absl/functional/function_ref.h"
#include "absl/strings/escaping.h"
#include "runtime/platform/arithmetic.h"
#include "runtime/platform/interrupt.h"
#include "runtime/platform/shared_files.h"

namespace gemcut::hub {
namespace {

namespace fs = std::filesystem;

// Computes a file's etag: the SHA-256 of a large file, or else git's SHA-1 of "blob SIZE\0" and the contents.
class Checksum {
 public:
  explicit Checksum(const RemoteFile& file) {
    const bool git = file.sha256.empty();
    GEMCUT_CHECK(context_ && EVP_DigestInit_ex(context_.get(), git ? EVP_sha1() : EVP_sha256(), nullptr) == 1);
    if (git) Add(AsBytes(Cat("blob ", file.size) + '\0'));
  }

  void Add(Bytes bytes) { EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()); }

  absl::Status AddFile(const fs::path& path, absl::FunctionRef<void(int64_t done)> report) {
    constexpr size_t kSlice = 16 << 20;
    ASSIGN_OR_RETURN(const auto mapped, MappedFile::Open(path));
    const Bytes bytes = mapped->bytes();
    for (size_t done = 0; done < bytes.size(); done += kSlice) {
      report(static_cast<int64_t>(done));
      RETURN_IF_ERROR(CheckInterrupt());
      Add(bytes.subspan(done, std::min(kSlice, bytes.size() - done)));
    }
    return absl::OkStatus();
  }

  std::string Finish() {
    std::array<unsigned char, EVP_MAX_MD_SIZE> digest = {};
    unsigned size = 0;
    EVP_DigestFinal_ex(context_.get(), digest.data(), &size);
    return absl::BytesToHexString({reinterpret_cast<const char*>(digest.data()), size});
  }

 private:
  std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context_{EVP_MD_CTX_new(), EVP_MD_CTX_free};
};

absl::Status EndedEarly(const std::string& path, int64_t done, int64_t size) {
  return absl::UnavailableError(Cat("the download of ", path, " ended after ", done, " of ", size,
                                    " bytes; check the network and run the command again, which resumes"));
}

// The download of one blob. The caller must hold the blob's lock.
class Download {
 public:
  Download(const Snapshot& snapshot, const std::string& path)
      : snapshot_(snapshot), path_(path), file_(snapshot.listing.files.at(path)) {}

  absl::Status Into(const Store& store) {
    ASSIGN_OR_RETURN(partial_, ResumableFile::Open(store.PartialBlob(file_)));
    RETURN_IF_ERROR(partial_->size() <= file_.size ? SumEarlierBytes(store.PartialBlob(file_)) : Restart());
    absl::Status status = Complete();
    if (absl::IsDataLoss(status)) {  // The damage may be in the resumed part.
      RETURN_IF_ERROR(Restart());
      status = Complete();
    }
    if (status.ok()) return partial_->CommitAs(store.Blob(file_));
    std::error_code ignored;
    if (absl::IsDataLoss(status) || partial_->size() == 0) fs::remove(store.PartialBlob(file_), ignored);
    return status;
  }

 private:
  absl::Status SumEarlierBytes(const fs::path& partial) {
    return checksum_.AddFile(partial, [this](int64_t done) { snapshot_.options.progress(path_, done, file_.size); });
  }

  absl::Status Restart() {
    checksum_ = Checksum(file_);
    return partial_->Clear();
  }

  absl::Status Complete() {
    RETURN_IF_ERROR(snapshot_.remote->Retry([this] { return ReadRest(); }, [this] { return partial_->size(); }));
    return checksum_.Finish() == file_.etag() ? absl::OkStatus() : Damaged("does not match its checksum");
  }

  absl::Status ReadRest() {
    const auto receive = [this](int64_t position, Bytes piece) { return Receive(position, piece); };
    while (partial_->size() < file_.size) {
      const int64_t offset = partial_->size();
      RETURN_IF_ERROR(snapshot_.remote->Read(snapshot_.listing, path_, offset, file_.size, receive));
      if (partial_->size() <= offset) return EndedEarly(path_, partial_->size(), file_.size);
    }
    return absl::OkStatus();
  }

  absl::Status Receive(int64_t position, Bytes piece) {
    if (position != partial_->size()) RETURN_IF_ERROR(Restart());
    if (position + std::ssize(piece) > file_.size) return Damaged(Cat("is longer than its ", file_.size, " bytes"));
    RETURN_IF_ERROR(partial_->Append(piece));
    checksum_.Add(piece);
    if (partial_->size() < file_.size) snapshot_.options.progress(path_, partial_->size(), file_.size);
    return CheckInterrupt();
  }

  absl::Status Damaged(const std::string& how) const {
    return absl::DataLossError(
        Cat("the download of ", path_, " ", how, "; check any proxy or mirror in between, and try again"));
  }

  const Snapshot& snapshot_;
  const std::string& path_;
  const RemoteFile& file_;
  Checksum checksum_{file_};
  std::unique_ptr<ResumableFile> partial_;
};

bool IsWhole(const fs::path& path, const RemoteFile& file) { return SizeOnDisk(path) == file.size; }

int64_t BytesSoFar(const Store& store, const RemoteFile& file) {
  if (IsWhole(store.Blob(file), file)) return file.size;
  return std::clamp<int64_t>(SizeOnDisk(store.PartialBlob(file)), 0, file.size);
}

absl::Status CheckSpace(const Store& store, const Listing& listing, const std::vector<std::string>& paths) {
  constexpr int64_t kMebibyte = 1 << 20;
  RETURN_IF_ERROR(MakeFolder(store.folder() / "blobs"));
  std::error_code error;
  const fs::space_info space = fs::space(store.folder() / "blobs", error);
  if (error || space.capacity == 0) return absl::OkStatus();  // Some file systems report no capacity.
  int64_t needed = 0;                                         // In mebibytes, so that no listing overflows it.
  for (const std::string& path : paths) {
    const RemoteFile& file = listing.files.at(path);
    needed += CeilDiv(file.size - BytesSoFar(store, file), kMebibyte);
  }
  const auto free = static_cast<int64_t>(space.available / kMebibyte);
  if (needed <= free) return absl::OkStatus();
  return absl::ResourceExhaustedError(Cat("the download needs ", needed, " MiB, but ", store.folder().parent_path(),
                                          " has ", free, " MiB free; free some disk space, or set HF_HUB_CACHE"));
}

// Whether `copy` has the contents of `path`. A large file is hashed on first use, and again after it is modified.
absl::StatusOr<bool> IsIntact(const Snapshot& snapshot, const std::string& path, const fs::path& copy) {
  const RemoteFile& file = snapshot.listing.files.at(path);
  if (!IsWhole(copy, file) || file.sha256.empty()) return IsWhole(copy, file);
  const fs::path record = snapshot.store.Sum(file, copy);
  std::string sum = ReadFile(record, file.sha256.size()).value_or("");
  if (sum.empty()) {
    if (!WriteInFolder(record, "").ok()) return true;  // A read-only cache would be hashed at every start.
    snapshot.options.notice(Cat("checking the cached ", path));
    Checksum checksum(file);
    RETURN_IF_ERROR(checksum.AddFile(copy, [](int64_t /*done*/) {}));
    sum = checksum.Finish();
    RETURN_IF_ERROR(WriteInFolder(record, sum));
    if (sum != file.sha256) snapshot.options.notice(Cat("the cached ", path, " is damaged"));
  }
  return sum == file.sha256;
}

absl::Status AddFile(const Snapshot& snapshot, const std::string& path) {
  const Store& store = snapshot.store;
  const RemoteFile& file = snapshot.listing.files.at(path);
  ASSIGN_OR_RETURN(const bool was_cached, IsIntact(snapshot, path, store.Blob(file)));
  if (!was_cached && snapshot.remote == nullptr) return absl::NotFoundError(Cat(path, " is not in the cache"));

  const auto show_the_other_process = [&] {
    if (const int64_t done = BytesSoFar(store, file); done < file.size)
      snapshot.options.progress(path, done, file.size);
  };
  ASSIGN_OR_RETURN(const auto lock, FileLock::Acquire(store.Lock(file), show_the_other_process));
  ASSIGN_OR_RETURN(const fs::path copy, snapshot.Find(path));
  if (copy.empty() && !was_cached) {
    RETURN_IF_ERROR(Download(snapshot, path).Into(store));
    if (!file.sha256.empty()) RETURN_IF_ERROR(WriteInFolder(store.Sum(file, store.Blob(file)), file.sha256));
  }
  if (copy != snapshot.folder() / path) RETURN_IF_ERROR(store.Link(file, snapshot.folder() / path));
  if (!was_cached) snapshot.options.progress(path, file.size, file.size);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<fs::path> Snapshot::Find(const std::string& path) const {
  for (const fs::path& copy : {folder() / path, store.Blob(listing.files.at(path))}) {
    ASSIGN_OR_RETURN(const bool intact, IsIntact(*this, path, copy));
    if (intact) return copy;
  }
  return fs::path();
}

absl::Status Snapshot::Fill(const std::vector<std::string>& paths) const {
  std::vector<std::string> missing;
  for (const std::string& path : paths) {
    ASSIGN_OR_RETURN(const bool intact, IsIntact(*this, path, folder() / path));
    if (!intact) missing.push_back(path);
  }
  if (remote != nullptr) RETURN_IF_ERROR(CheckSpace(store, listing, missing));
  for (const std::string& path : missing) RETURN_IF_ERROR(AddFile(*this, path));
  return absl::OkStatus();
}

absl::Status Snapshot::ReadStart(const std::string& path, int64_t size, std::string& start) const {
  size = std::min(size, listing.files.at(path).size);
  const auto receive = [&](int64_t position, Bytes piece) {
    start.resize(position);
    start += AsText(piece);
    return std::ssize(start) > size ? absl::OutOfRangeError("the server ignores ranges") : absl::OkStatus();
  };
  const auto read_rest = [&] {
    if (std::ssize(start) >= size) return absl::OkStatus();
    const absl::Status status = remote->Read(listing, path, std::ssize(start), size, receive);
    if (std::ssize(start) >= size) return CheckInterrupt();
    return status.ok() ? EndedEarly(path, std::ssize(start), listing.files.at(path).size) : status;
  };
  return remote->Retry(read_rest, [&] { return std::ssize(start); });
}

}  // namespace gemcut::hub
