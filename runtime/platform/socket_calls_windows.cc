// A SOCKET is a handle, of which only the low 32 bits count, so it fits an int.
#include <array>

#include "runtime/platform/socket.h"
#include "runtime/platform/socket_calls.h"
#include "runtime/platform/win32.h"

namespace gemcut {
namespace sockets {
namespace {

int64_t Outcome(int count) { return count >= 0 ? count : WSAGetLastError() == WSAEWOULDBLOCK ? kTryAgain : 0; }

std::string CauseOf(int error) {
  // Windows's own sentence for a port that is reserved, or held exclusively, speaks only of permissions.
  if (error == WSAEADDRINUSE) return "Address already in use";
  if (error == WSAEACCES) return "Address already in use, or reserved";
  std::array<wchar_t, 512> buffer;
  constexpr DWORD kFlags = FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS | FORMAT_MESSAGE_MAX_WIDTH_MASK;
  const DWORD size = FormatMessageW(kFlags, nullptr, error, 0, buffer.data(), buffer.size(), nullptr);
  const std::string text = win32::Narrow({buffer.data(), size});
  return text.empty() ? Cat("error ", error) : text.substr(0, text.find_last_not_of(". ") + 1);
}

}  // namespace

void Start() {
  WSADATA ignored;
  WSAStartup(MAKEWORD(2, 2), &ignored);
}

// Here SO_REUSEADDR would let another program take the port, and a restart does not need it.
int NewListener(int family) {
  const SOCKET listener =
      WSASocketW(family, SOCK_STREAM, 0, nullptr, 0, WSA_FLAG_OVERLAPPED | WSA_FLAG_NO_HANDLE_INHERIT);
  if (listener == INVALID_SOCKET) return -1;
  const BOOL yes = TRUE;
  setsockopt(listener, SOL_SOCKET, SO_EXCLUSIVEADDRUSE, reinterpret_cast<const char*>(&yes), sizeof yes);
  return static_cast<int>(listener);
}

void Close(int descriptor) { closesocket(descriptor); }

void EndSending(int descriptor) { shutdown(descriptor, SD_SEND); }

Failure LastFailure() {
  const int error = WSAGetLastError();
  return {CauseOf(error), error == WSAEADDRNOTAVAIL};
}

std::string LookupFailure(int getaddrinfo_result) { return CauseOf(getaddrinfo_result); }

bool Await(int descriptor, bool to_send, std::chrono::milliseconds patience) {
  WSAPOLLFD watched = {static_cast<SOCKET>(descriptor), static_cast<SHORT>(to_send ? POLLOUT : POLLIN), 0};
  return WSAPoll(&watched, 1, static_cast<int>(patience.count())) != 0;
}

// Windows has no flag for one call not to wait, so these ask first.
int64_t Receive(int descriptor, std::span<char> buffer, int flags) {
  if (!Await(descriptor, /*to_send=*/false, {})) return kTryAgain;
  return Outcome(recv(descriptor, buffer.data(), static_cast<int>(buffer.size()), flags));
}

int64_t Send(int descriptor, std::span<const char> bytes) {
  if (!Await(descriptor, /*to_send=*/true, {})) return kTryAgain;
  return Outcome(send(descriptor, bytes.data(), static_cast<int>(bytes.size()), 0));
}

}  // namespace sockets

void AllowOpenFiles(int /*count*/) {}

}  // namespace gemcut
