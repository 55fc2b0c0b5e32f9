// Lists and removes the models in Hugging Face's cache, whichever tool fetched them. No request is made.
#pragma once

#include "frontend/hub/gather.h"

namespace gemcut::hub {

struct CachedModel {
  ModelName name;
  Model model;
  int64_t bytes = 0;
  std::filesystem::file_time_type modified = std::filesystem::file_time_type::min();
};

// The models that are whole, and that the checks in `options` accept. No weights are read.
std::vector<CachedModel> ListCached(const std::filesystem::path& cache, const FetchOptions& options);

// Removes the model's files, as of every commit of its revision, but not those that another model there needs.
absl::Status RemoveCached(const std::filesystem::path& cache, const CachedModel& cached, const FetchOptions& options);

}  // namespace gemcut::hub
