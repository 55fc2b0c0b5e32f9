// Reads what follows the opener of a tool call.
#pragma once

#include <string>
#include <vector>

#include "runtime/text/toolcalls/tool_style.h"

namespace gemcut {

struct ToolCall {
  std::string name;
  std::string arguments;  // A JSON object.
  std::string id = {};    // If the model wrote one.

  bool operator==(const ToolCall&) const = default;
};

struct CallReading {
  enum State : uint8_t { kWhole, kUnfinished, kWrong };
  State state;
  std::vector<ToolCall> calls = {};
  size_t bytes = 0;  // Up to the last bracket, and without any closer.
};

// More text changes only a reading that is unfinished.
CallReading ReadCalls(const ToolStyle& style, std::string_view text);

}  // namespace gemcut
