// Parses the text after the opening marker of a tool call.
#pragma once

#include <string>
#include <vector>

#include "runtime/text/toolcalls/tool_style.h"

namespace gemcut {

struct ToolCall {
  std::string name;
  std::string arguments;  // A JSON object.
  std::string id = {};    // Empty unless the model wrote one.

  bool operator==(const ToolCall&) const = default;
};

struct CallReading {
  enum State : uint8_t { kComplete, kUnfinished, kMalformed };
  State state;
  std::vector<ToolCall> calls = {};
  size_t bytes = 0;  // The length through the last bracket, without a closing marker.
};

// Only a kUnfinished result can change when more text arrives.
CallReading ReadCalls(const ToolStyle& style, std::string_view text);

}  // namespace gemcut
