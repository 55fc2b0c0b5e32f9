// Values as text, spelled as Python spells them. Strings keep their origins. Numbers and punctuation are untrusted,
// because a message can choose them.
#pragma once

#include <optional>

#include "runtime/text/jinja/value.h"

namespace gemcut::jinja {

// Python's str().
Text ToText(const Value& value);
// Python's repr().
Text Represent(const Value& value);

struct JsonStyle {
  bool ascii_only = false;
  bool sort_keys = false;
  std::optional<Text> indent;
  Text item_separator{", "};
  Text key_separator{": "};
};

// Python's json.dumps().
Text ToJson(const Value& value, const JsonStyle& style);

}  // namespace gemcut::jinja
