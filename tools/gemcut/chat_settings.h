// The chat's /set, which shows and changes how replies are sampled.
#pragma once

#include "runtime/sampling/completion.h"

namespace gemcut::cli {

// A line for each setting, with its name and value.
std::string DescribeSettings(const CompletionOptions& options);

// `words` is "NAME VALUE". A name is spelled as its flag is, or as an API's field.
absl::StatusOr<CompletionOptions> WithSetting(CompletionOptions options, const std::string& words);

}  // namespace gemcut::cli
