// The files of OpenAI's Batch API, which have a JSON object on each line: the requests, and their results.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "runtime/service/exchange.h"

namespace gemcut::cli {

struct BatchRequest {
  int64_t line;
  std::string custom_id, url, body;
  std::string id = {};      // A hash of the model and the request, by which a later run knows its result.
  std::string result = {};  // With its line end. Empty until it is answered.
};

// Refuses the whole file if any line is no request.
absl::StatusOr<std::vector<BatchRequest>> ReadBatchRequests(const std::string& path);

void AssignIds(const std::string& model, std::vector<BatchRequest>& requests);

// Gives the requests the successful results that an earlier run wrote. It refuses a file that holds anything else but
// failures and a last line that was cut short.
absl::Status ReadEarlierResults(const std::filesystem::path& path, std::vector<BatchRequest>& requests);

std::string ResultLine(const BatchRequest& request, const service::Response& response);

}  // namespace gemcut::cli
