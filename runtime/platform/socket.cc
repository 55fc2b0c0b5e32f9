#include "runtime/platform/socket.h"

#include <algorithm>
#include <array>
#include <memory>

#include "runtime/platform/options.h"
#include "runtime/platform/socket_calls.h"

namespace gemcut {

absl::StatusOr<ListeningSocket> ListeningSocket::Open(const std::string& host, int port) {
  sockets::Start();
  const addrinfo hints = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), Cat(port).c_str(), &hints, &found); error != 0) {
    return Invalid("cannot find the host ", host, ": ", sockets::LookupFailure(error), "; give ",
                   OptionName(Option::kHost), " an address of this machine");
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(found, freeaddrinfo);
  // "localhost" has an address of each kind, and more clients try the older.
  const addrinfo* chosen = found;
  while (chosen != nullptr && chosen->ai_family != AF_INET) chosen = chosen->ai_next;
  if (chosen == nullptr) chosen = found;

  ListeningSocket result(sockets::NewListener(chosen->ai_family));
  const int descriptor = result.descriptor_;
  sockaddr_storage bound = {};
  socklen_t size = sizeof bound;
  auto* address = reinterpret_cast<sockaddr*>(&bound);
  if (descriptor < 0 || bind(descriptor, chosen->ai_addr, chosen->ai_addrlen) != 0 ||
      listen(descriptor, SOMAXCONN) != 0 || getsockname(descriptor, address, &size) != 0) {
    const sockets::Failure failure = sockets::LastFailure();
    return absl::FailedPreconditionError(Cat("cannot listen on port ", port, " of ", host, ": ", failure.cause,
                                             "; give another ",
                                             OptionName(failure.is_foreign_address ? Option::kHost : Option::kPort)));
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
  if (descriptor_ >= 0) sockets::Close(descriptor_);
}

bool HasHungUp(int descriptor) {
  char byte = 0;
  return sockets::Receive(descriptor, {&byte, 1}, MSG_PEEK) == 0;
}

void SendAndLinger(int descriptor, std::string_view last, const LingerLimits& limits) {
  const auto deadline = std::chrono::steady_clock::now() + limits.in_all;
  std::array<char, 1 << 16> discarded;
  for (int64_t received = 0; received < limits.bytes;) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
    if (left.count() <= 0 || !sockets::Await(descriptor, !last.empty(), std::min(left, limits.silence))) return;
    const int64_t count = last.empty() ? sockets::Receive(descriptor, discarded) : sockets::Send(descriptor, last);
    if (count == sockets::kTryAgain) continue;
    if (count == 0) return;
    if (last.empty()) {
      received += count;
    } else {
      last.remove_prefix(count);
      if (last.empty()) sockets::EndSending(descriptor);
    }
  }
}

}  // namespace gemcut
