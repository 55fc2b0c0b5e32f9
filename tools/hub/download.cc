#include "tools/hub/download.h"

#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <memory>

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

  std::string Finish() {
    std::array<unsigned char, EVP_MAX_MD_SIZE> digest = {};
    unsigned size = 0;
    EVP_DigestFinal_ex(context_.get(), digest.data(), &size);
    return absl::BytesToHexString({reinterpret_cast<const char*>(digest.data()), size});
  }

 private:
  std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context_{EVP_MD_CTX_new(), EVP_MD_CTX_free};
};

// One blob on its way to disk. Needs the blob's lock.
class Download {
 public:
  Download(const Remote& remote, const Listing& listing, const std::string& path, const Progress& progress)
      : remote_(remote), commit_(listing.commit), path_(path), file_(listing.files.at(path)), progress_(progress) {}

  absl::Status Into(const Store& store) {
    ASSIGN_OR_RETURN(partial_, ResumableFile::Open(store.PartialBlob(file_)));
    RETURN_IF_ERROR(partial_->size() <= file_.size ? SumEarlierBytes(store.PartialBlob(file_)) : Restart());
    absl::Status status = Complete();
    if (absl::IsDataLoss(status)) {  // The damage may lie in what an earlier run left.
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
    constexpr size_t kSlice = 16 << 20;
    ASSIGN_OR_RETURN(const auto mapped, MappedFile::Open(partial));
    const Bytes bytes = mapped->bytes();
    for (size_t done = 0; done < bytes.size(); done += kSlice) {
      progress_(path_, static_cast<int64_t>(done), file_.size);
      RETURN_IF_ERROR(CheckInterrupt());
      checksum_.Add(bytes.subspan(done, std::min(kSlice, bytes.size() - done)));
    }
    return absl::OkStatus();
  }

  absl::Status Restart() {
    checksum_ = Checksum(file_);
    return partial_->Clear();
  }

  absl::Status Complete() {
    RETURN_IF_ERROR(remote_.Retry([this] { return ReadRest(); }, [this] { return partial_->size(); }));
    return checksum_.Finish() == file_.etag() ? absl::OkStatus() : Damaged("does not match its checksum");
  }

  absl::Status ReadRest() {
    if (partial_->size() == file_.size) return absl::OkStatus();
    const auto receive = [this](int64_t position, Bytes piece) { return Receive(position, piece); };
    RETURN_IF_ERROR(remote_.Read(commit_, path_, partial_->size(), receive));
    if (partial_->size() == file_.size) return absl::OkStatus();
    return absl::UnavailableError(Cat("the download of ", path_, " ended after ", partial_->size(), " of ", file_.size,
                                      " bytes; check the network and run the command again, which resumes"));
  }

  absl::Status Receive(int64_t position, Bytes piece) {
    if (position != partial_->size()) RETURN_IF_ERROR(Restart());
    if (position + std::ssize(piece) > file_.size) return Damaged(Cat("is longer than its ", file_.size, " bytes"));
    RETURN_IF_ERROR(partial_->Append(piece));
    checksum_.Add(piece);
    if (partial_->size() < file_.size) progress_(path_, partial_->size(), file_.size);
    return CheckInterrupt();
  }

  absl::Status Damaged(const std::string& how) const {
    return absl::DataLossError(
        Cat("the download of ", path_, " ", how, "; check any proxy or mirror in between, and try again"));
  }

  const Remote& remote_;
  const std::string& commit_;
  const std::string& path_;
  const RemoteFile& file_;
  const Progress& progress_;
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
  if (error || space.capacity == 0) return absl::OkStatus();  // Not every file system can tell.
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

absl::Status AddFile(const Store& store, const Remote* remote, const Listing& listing, const std::string& path,
                     const Progress& progress) {
  const RemoteFile& file = listing.files.at(path);
  const fs::path link = store.Snapshot(listing.commit) / path;
  const bool had_blob = IsWhole(store.Blob(file), file);
  if (!had_blob && remote == nullptr) return absl::NotFoundError(Cat(path, " is not in the cache"));

  const auto show_the_other_process = [&] {
    if (const int64_t done = BytesSoFar(store, file); done < file.size) progress(path, done, file.size);
  };
  ASSIGN_OR_RETURN(const auto lock, FileLock::Acquire(store.Lock(file), show_the_other_process));
  if (!IsWhole(link, file)) {
    if (!had_blob && !IsWhole(store.Blob(file), file)) {
      RETURN_IF_ERROR(Download(*remote, listing, path, progress).Into(store));
    }
    RETURN_IF_ERROR(store.Link(file, link));
  }
  if (!had_blob) progress(path, file.size, file.size);
  return absl::OkStatus();
}

}  // namespace

absl::Status FillSnapshot(const Store& store, const Remote* remote, const Listing& listing,
                          const std::vector<std::string>& paths, const Progress& progress) {
  std::vector<std::string> missing = paths;
  std::erase_if(missing, [&](const std::string& path) {
    return IsWhole(store.Snapshot(listing.commit) / path, listing.files.at(path));
  });
  if (remote != nullptr) RETURN_IF_ERROR(CheckSpace(store, listing, missing));
  const Progress report = progress ? progress : [](std::string_view, int64_t, int64_t) {};
  for (const std::string& path : missing) RETURN_IF_ERROR(AddFile(store, remote, listing, path, report));
  return absl::OkStatus();
}

}  // namespace gemcut::hub
