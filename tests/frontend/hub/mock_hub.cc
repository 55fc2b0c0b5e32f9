#include "tests/frontend/hub/mock_hub.h"

#include <httplib.h>
#include <openssl/sha.h>

#include <array>
#include <mutex>
#include <thread>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "runtime/platform/status.h"

namespace gemcut::hub {
namespace {

constexpr size_t kFilesPerPage = 3;

template <size_t kBytes>
std::string Digest(decltype(&SHA1) hash, const std::string& text) {
  std::array<unsigned char, kBytes> digest = {};
  hash(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data());
  return absl::BytesToHexString(std::string(digest.begin(), digest.end()));
}

std::string TreeEntry(const std::string& path, const std::string& contents) {
  const bool large = path.ends_with(".gguf") || path.ends_with(".safetensors");
  const std::string in_git = large ? "a pointer" : contents;
  const std::string oid = Digest<SHA_DIGEST_LENGTH>(SHA1, Cat("blob ", in_git.size()) + '\0' + in_git);
  return Cat(R"({"type":"file","path":")", path, R"(","size":)", contents.size(), R"(,"oid":")", oid, "\"",
             large ? Cat(R"(,"lfs":{"oid":")", Sha256(contents), "\"}") : "", "}");
}

bool Fail(std::vector<MockHub::Failure>& failures, httplib::Response& response) {
  if (failures.empty()) return false;
  response.status = failures.front().status;
  response.set_header("X-Error-Code", failures.front().error_code);
  response.set_header("X-Error-Message", failures.front().error_message);
  for (const auto& [name, value] : failures.front().headers) response.set_header(name, value);
  response.set_content("an error page", "text/plain");
  failures.erase(failures.begin());
  return true;
}

}  // namespace

std::string Sha256(const std::string& contents) { return Digest<SHA256_DIGEST_LENGTH>(SHA256, contents); }

class MockHub::Server {
 public:
  explicit Server(MockHub& hub) : hub_(hub) {
    Route(Cat("/api/models/", kRepository, "/revision/.+"), &Server::Revision);
    Route(Cat("/api/models/", kRepository, "/tree/(?:c+d*|main)"), &Server::Tree);
    Route(Cat("/", kRepository, "/resolve/c+d*/(.+)"), &Server::File);
    port = http_.bind_to_any_port("127.0.0.1");
    GEMCUT_CHECK(port > 0);
    thread_ = std::thread([this] { http_.listen_after_bind(); });
    while (!http_.is_running()) std::this_thread::yield();
  }

  ~Server() {
    http_.stop();
    thread_.join();
  }

  int port = 0;
  std::mutex mutex;
  std::vector<Visit> visits;

 private:
  void Route(const std::string& pattern, void (Server::*answer)(const httplib::Request&, httplib::Response&)) {
    http_.Get(pattern, [this, answer](const httplib::Request& request, httplib::Response& response) {
      const std::scoped_lock lock(mutex);
      const std::string file = request.matches.size() > 1 ? request.matches[1].str() : "";
      visits.push_back({file, request.get_header_value("Range"), request.get_header_value("Authorization")});
      // Left in place, a range would be applied by httplib to whatever is sent.
      const_cast<httplib::Request&>(request).ranges.clear();
      if (std::vector<Failure> refusal = Refusal(visits.back()); Fail(refusal, response)) return;
      if (!Fail(file.empty() ? hub_.api_failures : hub_.file_failures, response)) (this->*answer)(request, response);
    });
  }

  std::vector<Failure> Refusal(const Visit& visit) const {
    if (visit.authorization == Cat("Bearer ", hub_.expired_token)) {
      return {{.status = 401, .error_message = "Invalid credentials in Authorization header"}};
    }
    if (hub_.gated && !visit.file.empty() && visit.authorization.empty()) return {{401, "GatedRepo", "", {}}};
    return {};
  }

  void Revision(const httplib::Request& request, httplib::Response& response) {
    if (!request.target.ends_with("/revision/" + hub_.revision) && !request.target.ends_with(hub_.commit)) {
      response.status = 404;
      return response.set_header("X-Error-Code", "RevisionNotFound");
    }
    response.set_content(Cat(R"({"sha":")", hub_.commit, "\"}"), "application/json");
  }

  void Tree(const httplib::Request& request, httplib::Response& response) {
    if (hub_.lists_only_main && !request.path.ends_with("/main")) {
      response.status = 404;
      return;
    }
    const size_t first = request.has_param("cursor") ? std::stoul(request.get_param_value("cursor")) : 0;
    std::vector<std::string> entries = {R"({"type":"directory","path":"onnx"})"};
    for (size_t index = 0; const auto& [path, contents] : hub_.files) {
      if (index >= first && index < first + kFilesPerPage) entries.push_back(TreeEntry(path, contents));
      ++index;
    }
    if (hub_.raw_tree.empty() && first + kFilesPerPage < hub_.files.size()) {
      response.set_header(
          "Link", Cat("<", hub_.endpoint(), request.path, "?cursor=", first + kFilesPerPage, ">; rel=\"next\""));
    }
    response.set_content(hub_.raw_tree.empty() ? Cat("[", absl::StrJoin(entries, ","), "]") : hub_.raw_tree,
                         "application/json");
  }

  void File(const httplib::Request& request, httplib::Response& response) {
    if (!hub_.redirect_files_to.empty()) return response.set_redirect(hub_.redirect_files_to + request.target);
    const std::string path = request.matches[1];
    std::string body = hub_.served.contains(path) ? hub_.served.at(path) : hub_.files.at(path);
    response.status = 200;
    if (request.has_header("Range") && !hub_.ignore_ranges) {
      const std::pair<std::string, std::string> range = absl::StrSplit(request.get_header_value("Range"), '-');
      const size_t first = std::stoul(range.first.substr(std::size("bytes=") - 1));
      const size_t last = range.second.empty() ? body.size() - 1 : std::stoul(range.second);
      response.status = 206;
      response.set_header("Content-Range", Cat("bytes ", first, "-", last, "/", body.size()));
      body = body.substr(first, last + 1 - first);
    }
    if (hub_.largest_reply > 0 && body.size() > hub_.largest_reply) {
      response.status = 400;
      return;
    }
    const size_t cut = hub_.cut_after;
    if (cut == 0 || cut >= body.size()) return response.set_content(body, "application/octet-stream");
    response.set_content_provider(body.size(), "application/octet-stream",
                                  [body, cut](size_t /*offset*/, size_t /*length*/, httplib::DataSink& sink) {
                                    sink.write(body.data(), cut);
                                    return false;
                                  });
  }

  MockHub& hub_;
  httplib::Server http_;
  std::thread thread_;
};

MockHub::MockHub() : server_(std::make_unique<Server>(*this)) {}
MockHub::~MockHub() = default;

std::string MockHub::endpoint() const { return Cat("http://127.0.0.1:", server_->port); }

std::vector<MockHub::Visit> MockHub::TakeVisits() {
  const std::scoped_lock lock(server_->mutex);
  return std::exchange(server_->visits, {});
}

}  // namespace gemcut::hub
