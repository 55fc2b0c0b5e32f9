// KV pages as files, within a size limit. Several models and processes may use one folder at once.
//
//   FOLDER/gemcut-kv/TENANT/XX/KEY   a header with the key and a checksum, and then the page
//
// A file's modification time is its rank: the lowest go first when the folder is full.
#pragma once

#include <array>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>

#include "runtime/platform/file.h"

namespace gemcut {

// Safe to use from several threads.
class PageStore {
 public:
  using Digest = std::array<uint8_t, 32>;
  using Rank = std::filesystem::file_time_type;
  using Notice = std::function<void(const std::string& text)>;

  struct Name {
    Digest tenant;
    Digest key;  // Of everything that decides the page's bytes.
  };

  // `notice` is told once if files cannot be written.
  static absl::StatusOr<std::shared_ptr<PageStore>> Open(const std::filesystem::path& folder, int64_t limit,
                                                         Notice notice);
  PageStore(const PageStore&) = delete;
  ~PageStore();  // Finishes the writes.

  bool Has(const Name& name) const;
  // Gives the page a new rank, and returns whether it is stored or about to be.
  bool Touch(const Name& name, Rank rank);
  // A file that is damaged, or that holds another page, is removed.
  std::optional<std::string> Read(const Name& name, size_t size) const;

  // Whether Write would have to wait for earlier pages.
  bool is_behind() const;
  // The page is written on another thread.
  void Write(const Name& name, std::string page, Rank rank);

 private:
  struct Pending {
    Name name;
    std::string page;
    Rank rank;
  };

  PageStore(std::filesystem::path folder, int64_t limit, Notice notice);
  std::filesystem::path PathOf(const Name& name) const;
  void Work();
  absl::Status WriteNow(const Pending& pending);
  void Shrink(int64_t room);

  const std::filesystem::path folder_;
  const int64_t limit_;
  Notice notice_;
  int64_t counted_ = 0, written_ = 0;  // The folder's bytes at the last count, and since. Only the writer uses them.

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Pending> queue_;  // Its first is being written.
  int64_t queued_bytes_ = 0;
  bool is_closing_ = false;
  std::thread writer_;
};

}  // namespace gemcut
