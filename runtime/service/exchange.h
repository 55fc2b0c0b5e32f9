// A request and its response, whatever carries them.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "runtime/text/json/json_text.h"

namespace gemcut::service {

struct Client {
  // Called from other threads too, until the response and its stream are destroyed. It must not block.
  std::function<bool()> is_gone = [] { return false; };
  // How long to wait for a reply before asking `is_gone`. A stream then sends kKeepAlive, or a proxy would drop it.
  std::chrono::milliseconds poll_interval = std::chrono::seconds(15);
  // Names the client, such as by its API key. Requests share cached prefixes only within a tenant.
  std::string tenant = {};
};

struct Request {
  std::string method, path, body = {};
  Client client = {};
  size_t most_text_bytes = SIZE_MAX;  // Of the body, apart from the data of its media.
};

// A comment in a stream of server-sent events. It always comes as a piece of its own.
inline constexpr std::string_view kKeepAlive = ": waiting\n\n";

// The body of a response, in pieces. Destroying it cancels the work that is left.
class Stream {
 public:
  virtual ~Stream() = default;
  // Waits for more of the body. Returns nothing at its end.
  virtual std::optional<std::string> Next() = 0;
};

struct Response {
  int status = 200;
  std::string body = {};
  std::string content_type = "application/json";
  std::unique_ptr<Stream> stream = {};  // In place of `body`.
};

// The code that reads a request throws these, and never returns a Status. Need() and CatchRefusal() convert between the
// two, and Service::Handle turns an ApiError into a response.
struct ApiError {
  int status;
  std::string message;  // A cause and a remedy.
  std::string param = {}, code = {};
  bool is_not_finite = false;  // HTTP has no status of its own for this, but the library has.
};

absl::Status OutOfMemory();
ApiError ErrorOf(const absl::Status& status, std::string param = {});
absl::Status StatusOf(const ApiError& error);
OrderedJson ErrorJson(const ApiError& error);
Response ErrorResponse(const ApiError& error);

// Runs `work`, and gives the ApiError that it throws, if any.
std::optional<ApiError> CatchRefusal(absl::FunctionRef<void()> work);

inline void Need(const absl::Status& status, std::string param = {}) {
  if (!status.ok()) throw ErrorOf(status, std::move(param));
}

template <typename T>
T Need(absl::StatusOr<T> result, std::string param = {}) {
  Need(result.status(), std::move(param));
  return *std::move(result);
}

}  // namespace gemcut::service
