#include "frontend/hub/model_name.h"

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "frontend/hub/http.h"
#include "frontend/hub/listing.h"
#include "frontend/hub/short_names.h"

namespace gemcut::hub {
namespace {

using Segments = std::span<const std::string>;

constexpr std::array kHosts = {"huggingface.co", "www.huggingface.co", "hf.co"};
constexpr std::array kRoutesToRevision = {"tree", "blob", "resolve", "raw", "blame", "commit"};
constexpr std::array kOtherSections = {"datasets", "spaces", "kernels", "buckets", "collections", "papers", "docs"};
constexpr std::array kFileExtensions = {".gguf", ".gemcut", ".safetensors"};

bool IsWordCharacter(char c) { return absl::ascii_isalnum(c) || c == '_'; }
bool IsNameCharacter(char c) { return IsWordCharacter(c) || c == '-' || c == '.'; }

// The Hub's rule for an owner or a repository. "--" separates the two in the cache's folder names.
bool IsName(const std::string& name) {
  constexpr size_t kLongest = 96;
  return !name.empty() && name.size() <= kLongest && std::ranges::all_of(name, IsNameCharacter) &&
         IsWordCharacter(name.front()) && IsWordCharacter(name.back()) && !absl::StrContains(name, "--") &&
         !absl::StrContains(name, "..");
}

bool IsRepository(const std::string& text) {
  const std::vector<std::string> names = absl::StrSplit(text, '/');
  return names.size() == 2 && std::ranges::all_of(names, IsName);
}

// Removes the first `mark` and all that follows from `text`, and returns what followed.
std::optional<std::string> CutAt(char mark, std::string& text) {
  const size_t position = text.find(mark);
  if (position == std::string::npos) return std::nullopt;
  std::string rest = text.substr(position + 1);
  text.resize(position);
  return rest;
}

// owner/repo[@revision][:quant], with the last two in either order.
std::optional<ModelName> ParsePlainName(std::string text) {
  if (text.ends_with('/')) text.pop_back();
  std::optional<std::string> quant = CutAt(':', text);
  std::optional<std::string> revision = CutAt('@', text);
  if (!revision && quant && !quant->ends_with(".gguf")) revision = CutAt('@', *quant);
  if (!IsRepository(text) || quant == "" || revision == "") return std::nullopt;
  if (quant == "latest") quant.reset();  // Ollama's word for the default.
  return ModelName{text, quant.value_or(""), Unescape(revision.value_or(kMainBranch)), ""};
}

// Returns what follows the host, if the host is the hub's.
std::optional<std::string> AfterHost(std::string_view text, std::string_view endpoint) {
  std::vector<std::string> starts = {"hf://"};
  if (!endpoint.empty()) starts.push_back(Cat(endpoint, "/"));
  for (const char* host : kHosts) starts.push_back(Cat("git@", host, ":"));
  for (const char* scheme : {"", "https://", "http://"}) {
    for (const char* host : kHosts) starts.push_back(Cat(scheme, host, "/"));
  }
  for (const std::string& start : starts) {
    if (absl::StartsWithIgnoreCase(Cat(text), start)) return Cat(text.substr(start.size()));
  }
  return std::nullopt;
}

// Parses REVISION/PATH. Slashes in a revision are escaped, except in the hub's special refs.
void ReadLocation(Segments segments, ModelName& name) {
  if (segments.empty()) return;
  const bool special =
      segments.size() > 2 && segments[0] == "refs" && (segments[1] == "pr" || segments[1] == "convert");
  name.revision = Unescape(absl::StrJoin(segments.first(special ? 3 : 1), "/"));
  name.path = Unescape(absl::StrJoin(segments.subspan(special ? 3 : 1), "/"));
}

// `address` is what follows the host. In an hf:// URI, a path follows the repository with no route between them.
std::optional<ModelName> ParseAddress(std::string address, bool is_uri) {
  CutAt('#', address);
  const std::string query = CutAt('?', address).value_or("");
  std::vector<std::string> segments = absl::StrSplit(address, '/', absl::SkipEmpty());
  if (segments.size() > 2 && segments[0] == "models") segments.erase(segments.begin());
  if (segments.size() < 2 || std::ranges::count(kOtherSections, segments[0]) > 0) return std::nullopt;
  // A clone URL.
  if (segments.size() == 2 && segments[1].ends_with(".git")) segments[1].resize(segments[1].size() - 4);

  std::optional<ModelName> name = ModelName{.repository = Cat(segments[0], "/", segments[1])};
  if (is_uri && segments.size() > 2 && !absl::StrContains(address, ':')) {
    segments[1] = CutAt('@', name->repository).value_or(kMainBranch);
    ReadLocation(Segments(segments).subspan(1), *name);
  } else if (segments.size() > 2 && IsRepository(name->repository)) {
    if (std::ranges::count(kRoutesToRevision, segments[2]) == 0) return std::nullopt;
    ReadLocation(Segments(segments).subspan(3), *name);
  } else {
    name = ParsePlainName(absl::StrJoin(segments, "/"));
  }
  // A click on one of the quants on a model's page adds this.
  for (std::string field : std::vector<std::string>(absl::StrSplit(query, '&'))) {
    const std::optional<std::string> value = CutAt('=', field);
    if (name && value && field == "show_file_info") name->path = Unescape(*value);
  }
  return name;
}

}  // namespace

std::string ModelName::Text() const {
  const std::string& choice = quant.empty() ? path : quant;
  return Cat(repository, revision == kMainBranch ? "" : Cat("@", revision), choice.empty() ? "" : ":", choice);
}

absl::Status ModelName::Check() const {
  if (!IsRepository(repository)) return Invalid(repository, " is not the name of a repository; write owner/repo");
  if (IsSafePath(revision)) return absl::OkStatus();
  return Invalid(revision, " is not a revision; write a branch, a tag, a commit or refs/pr/N after the @");
}

absl::StatusOr<ModelName> ParseModelName(std::string_view text, std::string_view endpoint) {
  std::optional<ModelName> name;
  if (const std::optional<std::string> address = AfterHost(text, endpoint)) {
    name = ParseAddress(*address, /*is_uri=*/text.starts_with("hf://"));
    if (!name) return Invalid(text, " is not the address of a model; give its page's, or write owner/repo[:quant]");
  } else if (text.starts_with("https://") || text.starts_with("http://")) {
    return Invalid(text, " is not on the Hugging Face Hub; download the model and give its path, ",
                   "or for a mirror of the Hub set HF_ENDPOINT");
  } else {
    ASSIGN_OR_RETURN(name, ExpandShortName(text));
    if (!name) name = ParsePlainName(Cat(text));
    // "models/typo.gguf" has the form of a repository's name, but is not sent to the hub.
    const auto is_file = [&](const char* extension) { return absl::EndsWithIgnoreCase(name->repository, extension); };
    if (!name || (name->quant.empty() && std::ranges::any_of(kFileExtensions, is_file))) {
      return absl::NotFoundError(Cat(
          "there is no model at ", text, "; name a .gemcut or GGUF file, ",
          "a Hugging Face folder, a short name such as gemma3:4b, or a repository as owner/repo[@revision][:quant]"));
    }
  }
  RETURN_IF_ERROR(name->Check());
  return *std::move(name);
}

}  // namespace gemcut::hub
