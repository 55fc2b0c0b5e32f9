// What the user asks for, by a model's name and through the environment.
#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "runtime/platform/environment.h"
#include "runtime/platform/file.h"
#include "runtime/platform/saved_text.h"
#include "tools/hub/hub.h"

namespace gemcut::hub {
namespace {

bool IsWordCharacter(char c) { return absl::ascii_isalnum(c) || c == '_'; }
bool IsNameCharacter(char c) { return IsWordCharacter(c) || c == '-' || c == '.'; }

// The Hub's rule for an owner or a repository. "--" separates the two in the cache's folder names.
bool IsName(std::string_view name) {
  constexpr size_t kLongest = 96;
  return !name.empty() && name.size() <= kLongest && std::ranges::all_of(name, IsNameCharacter) &&
         IsWordCharacter(name.front()) && IsWordCharacter(name.back()) && name.find("--") == std::string_view::npos &&
         name.find("..") == std::string_view::npos;
}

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

}  // namespace

std::optional<ModelName> ParseModelName(std::string_view text) {
  const size_t colon = text.find(':');
  const std::string_view repository = text.substr(0, colon);
  const size_t slash = repository.find('/');
  if (slash == std::string_view::npos) return std::nullopt;
  if (!IsName(repository.substr(0, slash)) || !IsName(repository.substr(slash + 1))) return std::nullopt;
  if (colon == std::string_view::npos) return ModelName{std::string(repository), ""};
  if (colon + 1 == text.size()) return std::nullopt;
  return ModelName{std::string(repository), std::string(text.substr(colon + 1))};
}

Settings Settings::FromEnvironment() {
  std::filesystem::path home = EnvironmentPath({"HF_HOME"});
  if (const auto caches = UserCacheFolder(); home.empty() && !caches.empty()) home = caches / "huggingface";

  Settings settings{
      .endpoint = Environment({"HF_ENDPOINT"}),
      .cache = EnvironmentPath({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}),
      .token = FindToken(home),
      .certificates = EnvironmentPath({"CURL_CA_BUNDLE", "SSL_CERT_FILE"}),
      .offline = IsTrue(Environment({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"})),
  };
  while (settings.endpoint.ends_with('/')) settings.endpoint.pop_back();
  if (settings.endpoint.empty()) settings.endpoint = "https://huggingface.co";
  if (settings.cache.empty() && !home.empty()) settings.cache = home / "hub";
  if (int seconds = 0; absl::SimpleAtoi(Environment({"HF_HUB_DOWNLOAD_TIMEOUT"}), &seconds) && seconds > 0) {
    settings.stall_timeout = std::chrono::seconds(seconds);
  }
  return settings;
}

}  // namespace gemcut::hub
