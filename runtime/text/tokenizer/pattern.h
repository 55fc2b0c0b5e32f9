// A regular expression that cuts text into words.
#pragma once

#include <memory>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "runtime/platform/status.h"

struct pcre2_real_code_8;

namespace gemcut {

class Pattern {
 public:
  static absl::StatusOr<Pattern> Compile(std::string_view source);

  // Visits the matches and the text between them, in order. `text` must be valid UTF-8.
  absl::Status Split(std::string_view text, absl::FunctionRef<absl::Status(std::string_view)> visit) const;

 private:
  Pattern() = default;
  std::shared_ptr<pcre2_real_code_8> code_;
};

}  // namespace gemcut
