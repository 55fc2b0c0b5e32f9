// The calls on sockets that differ between systems, for socket.cc.
#pragma once

#if defined(_WIN32)
#include <ws2tcpip.h>
#else
#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#endif

#include <chrono>
#include <cstdint>
#include <span>
#include <string>

namespace gemcut::sockets {

// Comes before any other call, getaddrinfo's too.
void Start();

// A TCP socket that no child inherits, whose port a restarted server can take at once and no other can share. Or -1.
int NewListener(int family);
void Close(int descriptor);
void EndSending(int descriptor);

struct Failure {
  std::string cause;
  bool is_foreign_address;  // The address is not this machine's.
};
// Why the last call failed.
Failure LastFailure();
std::string LookupFailure(int getaddrinfo_result);

// False if the socket could still not be read, or written, after `patience`.
bool Await(int descriptor, bool to_send, std::chrono::milliseconds patience);

// Neither waits. Each gives the count of bytes, 0 if the connection has ended or failed, or kTryAgain.
inline constexpr int64_t kTryAgain = -1;
int64_t Receive(int descriptor, std::span<char> buffer, int flags = 0);
int64_t Send(int descriptor, std::span<const char> bytes);

}  // namespace gemcut::sockets
