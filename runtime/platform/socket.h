// TCP sockets, for a server.
#pragma once

#include <chrono>

#include "runtime/platform/status.h"

namespace gemcut {

class ListeningSocket {
 public:
  // Port 0 takes any that is free.
  static absl::StatusOr<ListeningSocket> Open(const std::string& host, int port);
  ListeningSocket(ListeningSocket&& other) noexcept
      : descriptor_(std::exchange(other.descriptor_, -1)),
        url_(std::move(other.url_)),
        is_loopback_(other.is_loopback_) {}
  ~ListeningSocket();

  int descriptor() const { return descriptor_; }
  const std::string& url() const { return url_; }
  bool is_loopback() const { return is_loopback_; }

 private:
  explicit ListeningSocket(int descriptor) : descriptor_(descriptor) {}

  int descriptor_;
  std::string url_;
  bool is_loopback_ = false;
};

// Whether the other end has closed a connection. It neither blocks nor takes any data.
bool HasHungUp(int descriptor);

struct LingerLimits {
  std::chrono::milliseconds silence, in_all;
  int64_t bytes;
};

// Sends the last bytes of a connection, and discards what arrives until the other end closes it or a limit is reached.
// Closing a socket that has unread data resets it, and a peer that is still sending then never reads those bytes.
void SendAndLinger(int descriptor, std::string_view last, const LingerLimits& limits);

// Lets the process have this many files open, as far as the system allows.
void AllowOpenFiles(int count);

}  // namespace gemcut
