// Decides from a request's headers whether it may be served.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/service/exchange.h"

namespace gemcut::server {

inline constexpr size_t kMostBodyBytes = 8'000'000;

struct GuardOptions {
  std::vector<std::string> api_keys;  // None lets anyone in.
  std::vector<std::string> origins;   // "*" stands for all.
};

// A header that was not sent is empty.
struct Head {
  std::string method, path;
  std::string origin, authorization, api_key, content_length;

  bool is_preflight() const { return method == "OPTIONS" && !origin.empty(); }
};

bool AllowsOrigin(const GuardOptions& options, const std::string& origin);
std::optional<service::ApiError> RefusalOf(const Head& head, const GuardOptions& options);
service::ApiError BodyTooLarge();

}  // namespace gemcut::server
