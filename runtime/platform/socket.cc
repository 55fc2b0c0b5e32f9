#include "runtime/platform/socket.h"

#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>
#include <system_error>

#include "runtime/platform/options.h"

namespace gemcut {

absl::StatusOr<ListeningSocket> ListeningSocket::Open(const std::string& host, int port) {
  const addrinfo hints = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), Cat(port).c_str(), &hints, &found); error != 0) {
    return Invalid("cannot find the host ", host, ": ", gai_strerror(error), "; give ", OptionName(Option::kHost),
                   " an address of this machine");
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(found, freeaddrinfo);
  // "localhost" has an address of each kind, and more clients try the older.
  const addrinfo* chosen = found;
  while (chosen != nullptr && chosen->ai_family != AF_INET) chosen = chosen->ai_next;
  if (chosen == nullptr) chosen = found;

  ListeningSocket result(socket(chosen->ai_family, SOCK_STREAM, 0));
  const int descriptor = result.descriptor_, yes = 1;
  sockaddr_storage bound = {};
  socklen_t size = sizeof bound;
  auto* address = reinterpret_cast<sockaddr*>(&bound);
  if (descriptor < 0 || fcntl(descriptor, F_SETFD, FD_CLOEXEC) != 0 ||
      setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) != 0 ||
      bind(descriptor, chosen->ai_addr, chosen->ai_addrlen) != 0 || listen(descriptor, SOMAXCONN) != 0 ||
      getsockname(descriptor, address, &size) != 0) {
    const int error = errno;
    return absl::FailedPreconditionError(Cat("cannot listen on port ", port, " of ", host, ": ",
                                             std::generic_category().message(error), "; give another ",
                                             OptionName(error == EADDRNOTAVAIL ? Option::kHost : Option::kPort)));
  }
  std::array<char, NI_MAXHOST> number = {};
  std::array<char, NI_MAXSERV> service = {};
  getnameinfo(address, size, number.data(), number.size(), service.data(), service.size(),
              NI_NUMERICHOST | NI_NUMERICSERV);
  const std::string name = number.data();
  result.url_ = Cat("http://", chosen->ai_family == AF_INET ? name : Cat("[", name, "]"), ":", service.data());
  result.is_loopback_ = name.starts_with("127.") || name == "::1";
  return result;
}

ListeningSocket::~ListeningSocket() {
  if (descriptor_ >= 0) close(descriptor_);
}

bool HasHungUp(int descriptor) {
  char byte = 0;
  const ssize_t count = recv(descriptor, &byte, 1, MSG_PEEK | MSG_DONTWAIT);
  return count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR);
}

void SendAndLinger(int descriptor, std::string_view last, const LingerLimits& limits) {
  const auto deadline = std::chrono::steady_clock::now() + limits.in_all;
  std::array<char, 1 << 16> discarded;
  for (int64_t received = 0; received < limits.bytes;) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
    pollfd watched = {descriptor, static_cast<int16_t>(last.empty() ? POLLIN : POLLOUT), 0};
    if (left.count() <= 0 || poll(&watched, 1, static_cast<int>(std::min(left, limits.silence).count())) == 0) return;
    const ssize_t count = last.empty() ? recv(descriptor, discarded.data(), discarded.size(), MSG_DONTWAIT)
                                       : send(descriptor, last.data(), last.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count < 0 && (errno == EAGAIN || errno == EINTR)) continue;
    if (count <= 0) return;
    if (last.empty()) {
      received += count;
    } else {
      last.remove_prefix(count);
      if (last.empty()) shutdown(descriptor, SHUT_WR);
    }
  }
}

void AllowOpenFiles(int count) {
  rlimit limit = {};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = std::max(limit.rlim_cur, std::min<rlim_t>(count, limit.rlim_max));
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace gemcut
