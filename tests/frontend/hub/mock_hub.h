// A hub on loopback with one repository, which can be made to misbehave.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

namespace gemcut::hub {

// Change its public members only between calls of the client.
class MockHub {
 public:
  static constexpr const char* kRepository = "acme/tiny";

  struct Failure {
    int status = 0;
    std::string error_code;
    std::string error_message;
    std::map<std::string, std::string> headers;
  };

  struct Visit {
    std::string file;  // Empty for a request to the API.
    std::string range;
    std::string authorization;
  };

  MockHub();
  ~MockHub();

  std::string endpoint() const;
  // The requests since the last call.
  std::vector<Visit> TakeVisits();

  std::string commit = std::string(40, 'c');
  std::string revision = "main";  // The one name that leads to `commit`, as a URL spells it.
  std::string expired_token;
  bool gated = false;                         // Files need a token.
  size_t largest_reply = 0;                   // A request for more bytes of a file is refused.
  std::map<std::string, std::string> files;   // Those with weights are listed as large files, with a SHA-256.
  std::string raw_tree;                       // Replaces the listing.
  std::map<std::string, std::string> served;  // Contents sent in place of those listed.
  std::vector<Failure> api_failures;          // Each answers one request.
  std::vector<Failure> file_failures;
  std::string redirect_files_to;  // Another endpoint.
  size_t cut_after = 0;           // Drops each connection after this many bytes of a file.
  bool ignore_ranges = false;
  bool lists_only_main = false;

 private:
  class Server;
  std::unique_ptr<Server> server_;
};

std::string Sha256(const std::string& contents);

}  // namespace gemcut::hub
