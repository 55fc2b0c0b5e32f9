// One repository on the hub.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "frontend/hub/http.h"
#include "frontend/hub/listing.h"

namespace gemcut::hub {

class Remote {
 public:
  // The arguments must outlive this.
  Remote(const ModelName& name, const Settings& settings, const FetchOptions& options)
      : name_(name), settings_(settings), options_(options) {}

  // Returns the commit of the name's revision. This and the next two methods do not retry.
  absl::StatusOr<std::string> Resolve(std::chrono::seconds timeout = {});

  absl::StatusOr<Listing> List(const std::string& commit);

  // Passes the range from `offset` to `end` to `receive`, cut to the limit for one request.
  absl::Status Read(const Listing& listing, const std::string& path, int64_t offset, int64_t end,
                    decltype(Request::receive) receive);

  // Retries `attempt` while it is Unavailable, with exponential backoff or the delay that the hub asks for. Gives up
  // after several consecutive failures. The count restarts whenever `reached` shows progress.
  absl::Status Retry(const std::function<absl::Status()>& attempt, const std::function<int64_t()>& reached = {});

 private:
  struct Page {
    std::string body;
    std::string next_query;  // Empty on the last page.
  };

  absl::StatusOr<Page> GetPage(const std::string& route, std::chrono::seconds timeout = {});
  absl::StatusOr<Reply> Send(Request request, const std::string& what);
  absl::Status Check(const Reply& reply, const std::string& what) const;
  std::optional<std::string> TokenTrouble() const;
  absl::Status Gated() const;
  absl::Status NotAHub() const;

  const ModelName& name_;
  const Settings& settings_;
  const FetchOptions& options_;
  bool token_rejected_ = false;
  std::optional<std::chrono::seconds> wait_;  // The delay that the last reply asked for.
};

}  // namespace gemcut::hub
