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

// A prompt counts once, however many choices it has. The reply's tokens include those of its thoughts.
struct Usage {
  int64_t prompt_tokens = 0, cached_tokens = 0, reply_tokens = 0, thought_tokens = 0;
  double prompt_seconds = 0, reply_seconds = 0;  // Until the first of the reply, and from then on.
};

// What a log may say of a request. It holds none of the client's text.
struct RequestRecord {
  std::optional<Usage> usage = {};
  std::string model = {};  // The server's name for it, if there is a choice.
  std::string cause = {};  // Of its failure.
};

struct Client {
  // Called from other threads too, until the response and its stream are destroyed. It must not block.
  std::function<bool()> is_gone = [] { return false; };
  // How long to wait for a reply before asking `is_gone`. A stream then sends kKeepAlive, or a proxy would drop it.
  std::chrono::milliseconds poll_interval = std::chrono::seconds(15);
  // Names the client, such as by its API key. Requests share cached prefixes only within a tenant.
  std::string tenant = {};
  // After this much silence, the stream of an API whose clients ignore kKeepAlive sends an event of its own.
  std::chrono::milliseconds heartbeat_interval = std::chrono::seconds(10);
  // If set, it is filled in on the thread that handles the request and reads its stream, and must outlive both.
  RequestRecord* record = nullptr;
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

inline constexpr const char* kContextExceeded = "context_length_exceeded";  // A code.

absl::Status OutOfMemory();
ApiError ErrorOf(const absl::Status& status, std::string param = {});
absl::Status StatusOf(const ApiError& error);
OrderedJson ErrorJson(const ApiError& error);  // In OpenAI's shape.
void RecordFailure(const ApiError& error, RequestRecord* record);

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
