// Decides from a request's headers whether it may be served.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/service/exchange.h"

namespace gemcut::server {

inline constexpr size_t kMostBodyBytes = size_t{8} << 20;
// For a chat with a model that takes media. It holds the largest file in base64, and the most text.
inline constexpr size_t kMostBodyBytesWithMedia = size_t{96} << 20;

struct GuardOptions {
  std::vector<std::string> api_keys;  // With none, anyone may use the server.
  std::vector<std::string> origins;   // "*" stands for all.
  std::vector<std::string> hosts;     // The server's names, beside localhost and any address. "*" stands for all.
  bool is_loopback = false;           // If so, a request for another host is refused.
};

// A header that was not sent is empty.
struct Head {
  std::string method, path;
  std::string host, origin, authorization, api_key, content_length, transfer_encoding;

  bool is_for_page() const { return path == "/" && (method == "GET" || method == "HEAD"); }
  bool is_preflight() const { return method == "OPTIONS" && !origin.empty(); }
  bool has_body() const {
    return !transfer_encoding.empty() || content_length.find_first_not_of('0') != std::string::npos;
  }
};

bool AllowsOrigin(const GuardOptions& options, const std::string& origin);
std::optional<service::ApiError> RefusalOf(const Head& head, const GuardOptions& options, size_t most_body_bytes);
service::ApiError BodyTooLarge(size_t most_bytes);

// Names the server's key that the request has, for service::Client::tenant. Empty if it has none.
std::string TenantOf(const Head& head, const GuardOptions& options);

}  // namespace gemcut::server
