#include "tools/gemcut/batch_file.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "runtime/artifact/format.h"
#include "tools/gemcut/text_input.h"

namespace gemcut::cli {
namespace {

constexpr std::array kBatchUrls = {"/v1/chat/completions", "/v1/completions", "/v1/responses",
                                   "/v1/embeddings",       "/v1/messages",    "/v1/rerank"};
constexpr std::string_view kResultStart = R"({"id":"batch_req_)";
constexpr size_t kMostResultsBytes = size_t{16} << 30;

bool IsBlankLine(absl::string_view line) { return absl::StripAsciiWhitespace(line).empty(); }

absl::StatusOr<BatchRequest> ParseRequest(std::string_view text, const std::string& place) {
  absl::StatusOr<OrderedJson> parsed = ParseJsonText(text, place);
  if (!parsed.ok()) return Invalid(absl::StrReplaceAll(parsed.status().message(), {{" at line 1, ", " at "}}));
  OrderedJson& json = *parsed;
  if (!json.is_object() || !json["custom_id"].is_string() || !json["body"].is_object()) {
    return Invalid(place, " is no request; write it on one line, as ",
                   R"({"custom_id": "a", "method": "POST", "url": "/v1/chat/completions", "body": {...}})");
  }
  if (!json["method"].is_null() && json["method"] != "POST") return Invalid(place, " has another method; give POST");
  if (std::ranges::none_of(kBatchUrls, [&](const char* url) { return json["url"] == url; }))
    return Invalid(place, " has no url that a batch takes; give one of ", absl::StrJoin(kBatchUrls, ", "));
  json["body"].erase("stream");
  json["body"].erase("stream_options");
  return BatchRequest{.custom_id = json["custom_id"], .url = json["url"], .body = JsonText(json["body"])};
}

}  // namespace

absl::StatusOr<std::vector<BatchRequest>> ReadBatchRequests(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadText(path));
  const std::string name = path == "-" ? "the piped input" : path;
  std::vector<BatchRequest> requests;
  std::map<std::string, int64_t> lines_by_id;
  int64_t number = 0;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    const std::string place = Cat("line ", ++number, " of ", name);
    if (IsBlankLine(line)) continue;
    ASSIGN_OR_RETURN(requests.emplace_back(), ParseRequest({line.data(), line.size()}, place));
    requests.back().line = number;
    if (const auto [first, is_new] = lines_by_id.try_emplace(requests.back().custom_id, number); !is_new)
      return Invalid(place, " has the custom_id of line ", first->second, "; give each request its own");
  }
  if (requests.empty()) return Invalid(name, " has no requests; write one on each line");
  return requests;
}

void AssignIds(const std::string& model, std::vector<BatchRequest>& requests) {
  for (BatchRequest& request : requests) {
    const uint64_t hash = Checksum(AsBytes(Cat(model, "\n", request.custom_id, "\n", request.url, "\n", request.body)));
    request.id = Cat(absl::Hex(hash, absl::kZeroPad16));
  }
}

absl::Status ReadEarlierResults(const std::filesystem::path& path, std::vector<BatchRequest>& requests) {
  ASSIGN_OR_RETURN(const std::string text, ReadFile(path, kMostResultsBytes));
  std::map<std::string, BatchRequest*> by_id;
  for (BatchRequest& request : requests) by_id[Cat("batch_req_", request.id)] = &request;
  const std::vector<std::string> lines = absl::StrSplit(text, '\n');
  for (size_t i = 0; i < lines.size(); ++i) {
    if (IsBlankLine(lines[i])) continue;
    const nlohmann::json json = nlohmann::json::parse(lines[i], nullptr, /*allow_exceptions=*/false);
    const bool is_ours = lines[i].starts_with(kResultStart) || kResultStart.starts_with(lines[i]);
    if (is_ours && json.is_discarded() && i + 1 == lines.size()) break;
    const nlohmann::json::json_pointer status("/response/status_code");
    if (!is_ours || !json.contains(status))
      return Invalid("line ", i + 1, " of ", path, " is no result of `gemcut batch`; give -o another file");
    if (json.at(status) != 200) continue;
    const auto found = by_id.find(json.at("id"));
    if (found == by_id.end()) {
      return Invalid("line ", i + 1, " of ", path,
                     " answers another request, or is from other weights or other flags; ",
                     "give -o another file, or delete this one to start again");
    }
    found->second->result = lines[i] + "\n";
  }
  return absl::OkStatus();
}

std::string ResultLine(const BatchRequest& request, const service::Response& response) {
  return Cat(kResultStart, request.id, R"(","custom_id":)", JsonText(request.custom_id),
             R"(,"response":{"status_code":)", response.status, R"(,"request_id":"req_)", request.id, R"(","body":)",
             absl::StripAsciiWhitespace(response.body), R"(},"error":null})", "\n");
}

}  // namespace gemcut::cli
