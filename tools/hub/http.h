// GET requests to the hub, over libcurl.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "runtime/platform/file.h"
#include "tools/hub/hub.h"

namespace gemcut::hub {

struct Request {
  std::string path;    // Below the endpoint, already escaped. There is no way to name another host.
  int64_t offset = 0;  // Of the first byte wanted.
  // Takes the body of a successful reply, piece by piece. The first is at 0 if the server ignored `offset`.
  std::function<absl::Status(int64_t position, Bytes piece)> receive;
};

// The last reply, after redirects.
struct Reply {
  bool ok() const { return status == 200 || status == 206; }

  int status = 0;
  std::string error_code;     // X-Error-Code
  std::string error_message;  // X-Error-Message
  std::string link;           // Link
};

// Unavailable for a failure of the network that may pass.
absl::StatusOr<Reply> Get(const Settings& settings, const Request& request);

// Escapes all that is special in a URL, except slashes.
std::string EscapePath(std::string_view path);

}  // namespace gemcut::hub
