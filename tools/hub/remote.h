// One repository on the hub.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <utility>

#include "tools/hub/http.h"
#include "tools/hub/listing.h"

namespace gemcut::hub {

class Remote {
 public:
  // `settings` must outlive this.
  Remote(const Settings& settings, std::string repository) : settings_(settings), repository_(std::move(repository)) {}

  // The files of the main branch. Makes one attempt.
  absl::StatusOr<Listing> List() const;

  // Passes a file's bytes from `offset` on to `receive`. Makes one attempt.
  absl::Status Read(const std::string& commit, const std::string& path, int64_t offset,
                    decltype(Request::receive) receive) const;

  // Repeats `attempt` while it is Unavailable, with growing pauses. Gives up after several failures in a row, not
  // counting those by which `reached` has set a new record.
  absl::Status Retry(const std::function<absl::Status()>& attempt, const std::function<int64_t()>& reached = {}) const;

 private:
  struct Page {
    std::string body;
    std::string next_query;  // Empty on the last page.
  };

  absl::StatusOr<Page> GetPage(const std::string& path) const;
  absl::Status Check(const Reply& reply, const std::string& what) const;
  absl::Status Gated() const;
  absl::Status NotAHub() const;

  const Settings& settings_;
  std::string repository_;
};

}  // namespace gemcut::hub
