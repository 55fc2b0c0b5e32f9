#include "tools/server/guard.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "runtime/service/field.h"

namespace gemcut::server {
namespace {

// Takes as long wherever two keys of one length differ.
bool AreOneKey(const std::string& key, const std::string& given) {
  if (key.size() != given.size()) return false;
  volatile int difference = 0;
  for (size_t i = 0; i < key.size(); ++i) difference = difference | (key[i] ^ given[i]);
  return difference == 0;
}

// A page elsewhere can make its own name resolve to this machine, which is DNS rebinding. It cannot have an address
// or localhost as its name.
bool IsOwnHost(const std::string& header, const GuardOptions& options) {
  if (header.starts_with('[')) return true;
  const std::string name = absl::AsciiStrToLower(header.substr(0, header.find(':')));
  if (name.find_first_not_of("0123456789.") == std::string::npos) return true;
  if (name == "localhost" || name.ends_with(".localhost")) return true;
  return std::ranges::any_of(
      options.hosts, [&](const std::string& host) { return host == "*" || absl::EqualsIgnoreCase(host, name); });
}

bool IsFromOwnPage(const Head& head, const GuardOptions& options) {
  return (head.origin == "http://" + head.host || head.origin == "https://" + head.host) &&
         IsOwnHost(head.host, options);
}

}  // namespace

std::string TenantOf(const Head& head, const GuardOptions& options) {
  constexpr std::string_view kScheme = "bearer ";
  const bool is_bearer = absl::StartsWithIgnoreCase(head.authorization, Cat(kScheme));
  const std::string given = is_bearer ? head.authorization.substr(kScheme.size()) : head.api_key;
  const auto found =
      std::ranges::find_if(options.api_keys, [&](const std::string& key) { return AreOneKey(key, given); });
  return found == options.api_keys.end() ? "" : Cat("key ", found - options.api_keys.begin());
}

bool AllowsOrigin(const GuardOptions& options, const std::string& origin) {
  return std::ranges::any_of(options.origins, [&](const std::string& allowed) {
    return allowed == "*" || absl::EqualsIgnoreCase(allowed, origin);
  });
}

service::ApiError BodyTooLarge(size_t most_bytes) {
  return {413, Cat("the body is larger than ", most_bytes >> 20, " MiB; send less")};
}

// A web page can post a form to any port with no CORS preflight, so an unknown origin must be refused outright.
std::optional<service::ApiError> RefusalOf(const Head& head, const GuardOptions& options, size_t most_body_bytes) {
  if (options.is_loopback && !IsOwnHost(head.host, options)) {
    return {{403,
             Cat("this server is not ", service::Quoted(head.host), "; ask for localhost, or serve with --allow-host"),
             "", "foreign_host"}};
  }
  if (!head.origin.empty() && !AllowsOrigin(options, head.origin) && !IsFromOwnPage(head, options)) {
    return {{403,
             Cat("pages from ", service::Quoted(head.origin), " may not use this server; serve with --allow-origin"),
             "", "foreign_origin"}};
  }
  const bool is_open = head.is_preflight() || head.is_for_page() || head.path == "/health" || head.path == "/v1/health";
  if (!options.api_keys.empty() && !is_open && TenantOf(head, options).empty()) {
    return {{401, "the API key is missing or wrong; send it as \"Authorization: Bearer KEY\"", "", "invalid_api_key"}};
  }
  if (uint64_t bytes = 0; absl::SimpleAtoi(head.content_length, &bytes) && bytes > most_body_bytes)
    return BodyTooLarge(most_body_bytes);
  return std::nullopt;
}

}  // namespace gemcut::server
