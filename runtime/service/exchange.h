// A request and its response, whatever carries them.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "runtime/text/json/json_text.h"

namespace gemcut::service {

struct Request {
  std::string method, path, body = {};
  // Called from other threads too, until the response and its stream are destroyed. It must not block.
  std::function<bool()> is_gone = [] { return false; };
  // How long it waits in silence before it asks that, and a stream sends a comment. Proxies drop one that is silent.
  std::chrono::milliseconds patience = std::chrono::seconds(15);
  // Who asks, such as a digest of the API key. Requests share cached prefixes only with those of the same tenant.
  std::string tenant = {};
};

// Destroying it cancels the work that is left.
class Stream {
 public:
  virtual ~Stream() = default;
  // Waits for more of the body. None at its end.
  virtual std::optional<std::string> Next() = 0;
};

struct Response {
  int status = 200;
  std::string body = {};
  std::string content_type = "application/json";
  std::unique_ptr<Stream> stream = {};  // In place of `body`.
};

// Service::Handle turns one into a response.
struct ApiError {
  int status;
  std::string message;  // A cause and a remedy.
  std::string param = {}, code = {};
};

ApiError ErrorOf(const absl::Status& status, std::string param = {});
OrderedJson ErrorJson(const ApiError& error);
Response ErrorResponse(const ApiError& error);

inline void Need(const absl::Status& status, std::string param = {}) {
  if (!status.ok()) throw ErrorOf(status, std::move(param));
}

template <typename T>
T Need(absl::StatusOr<T> result, std::string param = {}) {
  Need(result.status(), std::move(param));
  return *std::move(result);
}

}  // namespace gemcut::service
