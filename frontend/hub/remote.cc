#include "frontend/hub/remote.h"

#include <algorithm>
#include <thread>

#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "runtime/platform/interrupt.h"

namespace gemcut::hub {
namespace {

constexpr size_t kPageBytesLimit = 16 << 20;
constexpr int kPageLimit = 100;
constexpr int kAttempts = 5;
constexpr std::chrono::seconds kLongestWait{600};  // The Hub's quotas reset every five minutes.
constexpr const char* kRenewToken = "run `hf auth whoami` to refresh it, or set HF_TOKEN to a new one";

// Returns the query in `<URL?QUERY>; rel="next"`. The URL is dropped, because a mirror's links point to the original
// hub.
std::string NextQuery(const std::string& link) {
  const size_t relation = link.find("rel=\"next\"");
  if (relation == std::string::npos) return "";
  const size_t end = link.rfind('>', relation);
  const size_t start = link.find('?', link.rfind('<', relation));
  return start < end && end != std::string::npos ? link.substr(start, end - start) : "";
}

}  // namespace

absl::Status Sleep(std::chrono::seconds time) {
  const auto end = std::chrono::steady_clock::now() + time;
  while (std::chrono::steady_clock::now() < end && CheckInterrupt().ok()) {
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  return CheckInterrupt();
}

absl::StatusOr<std::string> Remote::Resolve(std::chrono::seconds timeout) {
  ASSIGN_OR_RETURN(const Page page, GetPage(Cat("revision/", Escape(name_.revision)), timeout));
  const std::optional<std::string> commit = ParseRevision(page.body);
  if (!commit || (IsCommit(name_.revision) && *commit != name_.revision)) return NotAHub();
  return *commit;
}

absl::StatusOr<Listing> Remote::List(const std::string& commit) {
  Listing listing{.commit = commit};
  std::string tree = commit, query = "?recursive=true&expand=false";
  for (int pages = 0; !query.empty(); ++pages) {
    if (pages == kPageLimit) {
      return Invalid("the list of files in ", name_.repository, " runs over ", kPageLimit,
                     " pages; download the model with another tool, and give its path");
    }
    absl::StatusOr<Page> page = GetPage(Cat("tree/", tree, query));
    // Some mirrors list only a branch. If that has moved on, a file of the commit fails its checksum.
    if (pages == 0 && absl::IsNotFound(page.status()))
      page = GetPage(Cat("tree/", tree = Escape(name_.revision), query));
    RETURN_IF_ERROR(page.status());
    if (!ParseTreePage(page->body, listing)) return NotAHub();
    query = page->next_query;
  }
  if (listing.masked) return Gated();
  return listing;
}

absl::Status Remote::Read(const Listing& listing, const std::string& path, int64_t offset, int64_t end,
                          decltype(Request::receive) receive) {
  end = std::min(end, offset + settings_.range_bytes);
  const std::string escaped = absl::StrReplaceAll(Escape(path), {{"%2F", "/"}});
  Request request = {.path = Cat("/", name_.repository, "/resolve/", listing.commit, "/", escaped),
                     .offset = offset,
                     .end = end < listing.files.at(path).size ? end : 0,
                     .receive = std::move(receive)};
  return Send(std::move(request), Cat(path, " of ", name_.repository)).status();
}

absl::Status Remote::Retry(const std::function<absl::Status()>& attempt, const std::function<int64_t()>& reached) {
  int64_t record = reached ? reached() : 0;
  for (int failures = 1;; ++failures) {
    absl::Status status = attempt();
    if (reached && reached() > record) {
      record = reached();
      failures = 1;
    }
    if (!absl::IsUnavailable(status) || failures == kAttempts || wait_ > kLongestWait) return status;
    // The hub rounds the delay down, so add a second.
    const std::chrono::seconds pause(wait_ ? wait_->count() + 1 : 1 << (failures - 1));
    if (wait_) options_.notice(Cat(settings_.endpoint, " is limiting requests; waiting ", pause.count(), " seconds"));
    RETURN_IF_ERROR(settings_.sleep(pause));
  }
}

absl::StatusOr<Remote::Page> Remote::GetPage(const std::string& route, std::chrono::seconds timeout) {
  Page page;
  const auto receive = [&](int64_t /*position*/, Bytes piece) {
    if (page.body.size() + piece.size() > kPageBytesLimit) return NotAHub();
    page.body += AsText(piece);
    return absl::OkStatus();
  };
  const std::string path = Cat("/api/models/", name_.repository, "/", route);
  const std::string what = ModelName{.repository = name_.repository, .revision = name_.revision}.Text();
  ASSIGN_OR_RETURN(const Reply reply, Send({.path = path, .timeout = timeout, .receive = receive}, what));
  page.next_query = NextQuery(reply.link);
  return page;
}

// The hub refuses an expired token even for a public model, which needs none.
absl::StatusOr<Reply> Remote::Send(Request request, const std::string& what) {
  wait_.reset();
  if (!settings_.withhold_token && !token_rejected_) request.token = settings_.token;
  ASSIGN_OR_RETURN(Reply reply, Get(settings_, request));
  if (reply.status == 401 && !request.token.empty()) {
    token_rejected_ = true;
    request.token.clear();
    ASSIGN_OR_RETURN(reply, Get(settings_, request));
    if (reply.ok()) options_.notice(Cat("going on without the token, which the hub rejected; ", kRenewToken));
  }
  wait_ = reply.wait;
  RETURN_IF_ERROR(Check(reply, what));
  return reply;
}

absl::Status Remote::Check(const Reply& reply, const std::string& what) const {
  if (reply.ok()) return absl::OkStatus();
  if (reply.error_code == "GatedRepo") return Gated();
  if (reply.error_code == "RevisionNotFound") {
    return absl::NotFoundError(Cat(name_.repository, " has no revision ", name_.revision,
                                   "; name one of its branches, tags or commits, or refs/pr/N"));
  }
  // The hub answers 401 for a missing repository too, so as not to reveal private ones.
  if (reply.status == 401 || reply.status == 404) {
    return absl::NotFoundError(Cat("cannot find ", what, " on ", settings_.endpoint,
                                   TokenTrouble().value_or("; check the spelling, and for a private model set "
                                                           "HF_TOKEN to a token with access")));
  }
  const std::string reason =
      reply.error_message.empty() ? "" : Cat(" (", absl::Utf8SafeCEscape(reply.error_message), ")");
  const std::string cause = Cat(settings_.endpoint, " answered HTTP ", reply.status, reason, " for ", what);
  if (reply.status == 408 || reply.status == 429 || reply.status >= 500) {
    const std::string when = reply.wait ? Cat("in ", reply.wait->count(), " seconds") : "later";
    return absl::UnavailableError(Cat(cause, "; run the command again ", when, ", which resumes"));
  }
  return absl::PermissionDeniedError(Cat(cause, "; check that you can open ", settings_.endpoint, "/", name_.repository,
                                         ", and that HF_TOKEN may read it"));
}

// Returns the end of an access error's message, if the user has a token that was not sent.
std::optional<std::string> Remote::TokenTrouble() const {
  if (token_rejected_) return Cat(", and the hub rejected the token, which may have expired; ", kRenewToken);
  if (!settings_.withhold_token || settings_.token.empty()) return std::nullopt;
  return ", and no token was sent; unset HF_HUB_DISABLE_IMPLICIT_TOKEN";
}

absl::Status Remote::Gated() const {
  if (const auto trouble = TokenTrouble())
    return absl::PermissionDeniedError(Cat(name_.repository, " is gated", *trouble));
  const std::string then = settings_.token.empty()
                               ? Cat("then set HF_TOKEN to a token from ", settings_.endpoint, "/settings/tokens")
                               : "with the account that your HF_TOKEN belongs to, and let the token read gated models";
  return absl::PermissionDeniedError(
      Cat(name_.repository, " is gated; accept its terms at ", settings_.endpoint, "/", name_.repository, " ", then));
}

absl::Status Remote::NotAHub() const {
  return absl::DataLossError(Cat(settings_.endpoint, " did not send a valid list of the files in ", name_.repository,
                                 "; check HF_ENDPOINT, and any proxy or sign-in page of your network"));
}

}  // namespace gemcut::hub
