// Reads the hub's settings from environment variables.
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "frontend/hub/hub.h"
#include "runtime/platform/environment.h"
#include "runtime/platform/file.h"
#include "runtime/platform/saved_text.h"

namespace gemcut::hub {
namespace {

bool IsTrue(const std::string& text) {
  const std::string value = absl::AsciiStrToLower(text);
  return value == "1" || value == "on" || value == "yes" || value == "true";
}

std::string FindToken(const std::filesystem::path& home) {
  constexpr size_t kTokenFileLimit = 16384;
  std::string token = Environment({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"});
  std::filesystem::path file = EnvironmentPath({"HF_TOKEN_PATH"});
  if (file.empty() && !home.empty()) file = home / "token";
  if (token.empty()) token = ReadFile(file, kTokenFileLimit).value_or("");
  return std::string(absl::StripAsciiWhitespace(ToUtf8(token, "the token").value_or("")));
}

void ReadSeconds(const char* variable, std::chrono::seconds& time) {
  int seconds = 0;
  if (absl::SimpleAtoi(Environment({variable}), &seconds) && seconds > 0) time = std::chrono::seconds(seconds);
}

}  // namespace

Settings Settings::FromEnvironment() {
  std::filesystem::path home = EnvironmentPath({"HF_HOME"});
  if (const auto caches = UserCacheFolder(); home.empty() && !caches.empty()) home = caches / "huggingface";

  Settings settings{
      .endpoint = Environment({"HF_ENDPOINT"}),
      .cache = EnvironmentPath({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}),
      .token = FindToken(home),
      .withhold_token = IsTrue(Environment({"HF_HUB_DISABLE_IMPLICIT_TOKEN"})),
      .certificates = EnvironmentPath({"CURL_CA_BUNDLE", "SSL_CERT_FILE"}),
      .offline = IsTrue(Environment({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"})),
  };
  while (settings.endpoint.ends_with('/')) settings.endpoint.pop_back();
  if (settings.endpoint.empty()) settings.endpoint = "https://huggingface.co";
  if (settings.cache.empty() && !home.empty()) settings.cache = home / "hub";
  ReadSeconds("HF_HUB_DOWNLOAD_TIMEOUT", settings.stall_timeout);
  ReadSeconds("HF_HUB_ETAG_TIMEOUT", settings.update_timeout);
  return settings;
}

}  // namespace gemcut::hub
