#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "runtime/platform/socket.h"
#include "runtime/platform/socket_calls.h"

namespace gemcut {
namespace sockets {
namespace {

int64_t Outcome(ssize_t count) { return count >= 0 ? count : errno == EAGAIN || errno == EINTR ? kTryAgain : 0; }

}  // namespace

void Start() {}

int NewListener(int family) {
  const int descriptor = socket(family, SOCK_STREAM, 0), yes = 1;
  if (descriptor < 0) return -1;
  fcntl(descriptor, F_SETFD, FD_CLOEXEC);
  setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  return descriptor;
}

void Close(int descriptor) { close(descriptor); }

void EndSending(int descriptor) { shutdown(descriptor, SHUT_WR); }

Failure LastFailure() {
  const int error = errno;
  return {std::generic_category().message(error), error == EADDRNOTAVAIL};
}

std::string LookupFailure(int getaddrinfo_result) { return gai_strerror(getaddrinfo_result); }

bool Await(int descriptor, bool to_send, std::chrono::milliseconds patience) {
  pollfd watched = {descriptor, static_cast<int16_t>(to_send ? POLLOUT : POLLIN), 0};
  return poll(&watched, 1, static_cast<int>(patience.count())) != 0;
}

int64_t Receive(int descriptor, std::span<char> buffer, int flags) {
  return Outcome(recv(descriptor, buffer.data(), buffer.size(), flags | MSG_DONTWAIT));
}

int64_t Send(int descriptor, std::span<const char> bytes) {
  return Outcome(send(descriptor, bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL));
}

}  // namespace sockets

void AllowOpenFiles(int count) {
  rlimit limit = {};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = std::max(limit.rlim_cur, std::min<rlim_t>(count, limit.rlim_max));
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace gemcut
