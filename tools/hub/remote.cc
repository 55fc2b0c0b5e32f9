#include "tools/hub/remote.h"

#include <algorithm>
#include <thread>

#include "absl/strings/escaping.h"
#include "runtime/platform/interrupt.h"

namespace gemcut::hub {
namespace {

constexpr size_t kPageBytesLimit = 16 << 20;
constexpr int kPageLimit = 100;
constexpr int kAttempts = 5;

// The query in `<URL?QUERY>; rel="next"`. The rest is dropped: a mirror's links name the hub that it copies.
std::string NextQuery(const std::string& link) {
  const size_t relation = link.find("rel=\"next\"");
  if (relation == std::string::npos) return "";
  const size_t end = link.rfind('>', relation);
  const size_t start = link.find('?', link.rfind('<', relation));
  return start < end && end != std::string::npos ? link.substr(start, end - start) : "";
}

absl::Status Pause(std::chrono::milliseconds time) {
  constexpr std::chrono::milliseconds kSlice(50);
  for (; time.count() > 0 && CheckInterrupt().ok(); time -= kSlice) std::this_thread::sleep_for(std::min(time, kSlice));
  return CheckInterrupt();
}

}  // namespace

absl::StatusOr<Listing> Remote::List() const {
  const std::string api = Cat("/api/models/", repository_);
  ASSIGN_OR_RETURN(const Page revision, GetPage(Cat(api, "/revision/main")));
  const std::optional<std::string> commit = ParseRevision(revision.body);
  if (!commit) return NotAHub();

  Listing listing{.commit = *commit};
  std::string tree = listing.commit, query = "?recursive=true&expand=false";
  for (int pages = 0; !query.empty(); ++pages) {
    if (pages == kPageLimit) {
      return Invalid("the list of files in ", repository_, " runs over ", kPageLimit,
                     " pages; download the model with another tool, and give its path");
    }
    absl::StatusOr<Page> page = GetPage(Cat(api, "/tree/", tree, query));
    // Some mirrors list only a branch. If that has moved on, a file of the commit fails its checksum.
    if (pages == 0 && absl::IsNotFound(page.status())) page = GetPage(Cat(api, "/tree/", tree = "main", query));
    RETURN_IF_ERROR(page.status());
    if (!ParseTreePage(page->body, listing)) return NotAHub();
    query = page->next_query;
  }
  if (listing.masked) return Gated();
  return listing;
}

absl::Status Remote::Read(const std::string& commit, const std::string& path, int64_t offset,
                          decltype(Request::receive) receive) const {
  const Request request{Cat("/", repository_, "/resolve/", commit, "/", EscapePath(path)), offset, std::move(receive)};
  ASSIGN_OR_RETURN(const Reply reply, Get(settings_, request));
  return Check(reply, Cat(path, " of ", repository_));
}

absl::Status Remote::Retry(const std::function<absl::Status()>& attempt,
                           const std::function<int64_t()>& reached) const {
  int64_t record = reached ? reached() : 0;
  for (int failures = 1;; ++failures) {
    absl::Status status = attempt();
    if (reached && reached() > record) {
      record = reached();
      failures = 1;
    }
    if (!absl::IsUnavailable(status) || failures == kAttempts) return status;
    RETURN_IF_ERROR(Pause(settings_.first_retry_delay * (1 << (failures - 1))));
  }
}

absl::StatusOr<Remote::Page> Remote::GetPage(const std::string& path) const {
  Page page;
  const auto receive = [&](int64_t /*position*/, Bytes piece) {
    if (page.body.size() + piece.size() > kPageBytesLimit) return NotAHub();
    page.body += AsText(piece);
    return absl::OkStatus();
  };
  ASSIGN_OR_RETURN(const Reply reply, Get(settings_, {.path = path, .receive = receive}));
  RETURN_IF_ERROR(Check(reply, repository_));
  page.next_query = NextQuery(reply.link);
  return page;
}

absl::Status Remote::Check(const Reply& reply, const std::string& what) const {
  if (reply.ok()) return absl::OkStatus();
  if (reply.error_code == "GatedRepo") return Gated();
  if (reply.status == 401 && reply.error_message.starts_with("Invalid credentials")) {
    return absl::UnauthenticatedError(Cat(settings_.endpoint, " rejected the token; make a new one at ",
                                          settings_.endpoint, "/settings/tokens and set HF_TOKEN to it"));
  }
  // The hub answers 401 for a missing repository too, so as not to reveal private ones.
  if (reply.status == 401 || reply.status == 404) {
    return absl::NotFoundError(
        Cat("cannot find ", what, " on ", settings_.endpoint,
            "; check the spelling, and for a private model set HF_TOKEN to a token with access"));
  }
  const std::string reason =
      reply.error_message.empty() ? "" : Cat(" (", absl::Utf8SafeCEscape(reply.error_message), ")");
  const std::string cause = Cat(settings_.endpoint, " answered HTTP ", reply.status, reason, " for ", what);
  if (reply.status == 408 || reply.status == 429 || reply.status >= 500) {
    return absl::UnavailableError(Cat(cause, "; run the command again later, which resumes"));
  }
  return absl::PermissionDeniedError(Cat(cause, "; check that you can open ", settings_.endpoint, "/", repository_,
                                         ", and that HF_TOKEN may read it"));
}

absl::Status Remote::Gated() const {
  const std::string then = settings_.token.empty()
                               ? Cat("then set HF_TOKEN to a token from ", settings_.endpoint, "/settings/tokens")
                               : "with the account that your HF_TOKEN belongs to, and let the token read gated models";
  return absl::PermissionDeniedError(
      Cat(repository_, " is gated; accept its terms at ", settings_.endpoint, "/", repository_, " ", then));
}

absl::Status Remote::NotAHub() const {
  return absl::DataLossError(Cat(settings_.endpoint, " did not send a valid list of the files in ", repository_,
                                 "; check HF_ENDPOINT, and any proxy or sign-in page of your network"));
}

}  // namespace gemcut::hub
