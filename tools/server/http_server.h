// Carries a service over HTTP, with a thread for each connection.
#pragma once

#include <memory>

#include "runtime/platform/socket.h"
#include "runtime/service/service.h"
#include "tools/server/guard.h"

namespace gemcut::server {

struct HttpOptions {
  GuardOptions guard;
  int idle_seconds;                                // How long a client may go without sending or reading.
  std::function<void(std::string_view)> log = {};  // Given a line for each request, on any thread.
};

// Safe to use from several threads. Destroying it closes every connection.
class HttpServer {
 public:
  // The socket and the service must outlive it.
  static absl::StatusOr<std::unique_ptr<HttpServer>> Start(const ListeningSocket& socket, service::Service& service,
                                                           HttpOptions options);
  virtual ~HttpServer() = default;

  // From now on, every new request is refused.
  virtual void Drain() = 0;
  virtual int64_t open_requests() const = 0;
};

}  // namespace gemcut::server
