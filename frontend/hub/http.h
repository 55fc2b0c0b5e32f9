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
  std::string path;    // Escaped, and relative to the endpoint, so it cannot name another host.
  int64_t offset = 0;  // The first byte of the range.
  int64_t end = 0;     // The end of the range, or 0 for the end of the file.
  std::string token;
  std::chrono::seconds timeout{0};  // For the whole request, or 0 for none.
  // Receives the body of a successful reply in pieces. The first is at position 0 if the server ignored the range.
  std::function<absl::Status(int64_t position, Bytes piece)> receive;
};

// The last reply, after redirects.
struct Reply {
  bool ok() const { return status == 200 || status == 206; }

  int status = 0;
  std::string error_code;                    // X-Error-Code
  std::string error_message;                 // X-Error-Message
  std::string link;                          // Link
  std::optional<std::chrono::seconds> wait;  // The delay that RateLimit or Retry-After asks for.
};

// Returns Unavailable for a network failure that may be transient.
absl::StatusOr<Reply> Get(const Settings& settings, const Request& request);

// Percent-encoding and decoding. Slashes are encoded too.
std::string Escape(const std::string& text);
std::string Unescape(const std::string& text);

}  // namespace gemcut::hub
