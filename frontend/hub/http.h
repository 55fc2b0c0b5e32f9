// GET requests to the hub, over libcurl.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "frontend/hub/hub.h"
#include "runtime/platform/file.h"

namespace gemcut::hub {

struct Request {
  std::string path;    // Below the endpoint, already escaped. There is no way to name another host.
  int64_t offset = 0;  // Of the first byte wanted.
  int64_t end = 0;     // After the last byte wanted, or 0 for the end of the file.
  std::string token;
  std::chrono::seconds timeout{0};  // For the whole request, or 0 for none.
  // Takes the body of a successful reply, piece by piece. The first is at 0 if the server ignored the range.
  std::function<absl::Status(int64_t position, Bytes piece)> receive;
};

// The last reply, after redirects.
struct Reply {
  bool ok() const { return status == 200 || status == 206; }

  int status = 0;
  std::string error_code;                    // X-Error-Code
  std::string error_message;                 // X-Error-Message
  std::string link;                          // Link
  std::optional<std::chrono::seconds> wait;  // Before another request, by RateLimit or else Retry-After.
};

// Unavailable for a failure of the network that may pass.
absl::StatusOr<Reply> Get(const Settings& settings, const Request& request);

// Escapes all that is special in a URL, slashes included, and undoes that.
std::string Escape(const std::string& text);
std::string Unescape(const std::string& text);

}  // namespace gemcut::hub
