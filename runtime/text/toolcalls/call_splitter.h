// Extracts tool calls from a streamed answer. The result does not depend on how the text is chunked.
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

struct TextAndCalls {
  std::string text;
  std::vector<ToolCall> calls;
};

// A call is buffered until it is complete. One that cannot be parsed is returned as text, with its markers.
class CallSplitter {
 public:
  explicit CallSplitter(const ToolStyle& style) : style_(style) {}

  // `chunk` must contain the markers as text.
  TextAndCalls Push(std::string_view chunk);
  TextAndCalls Flush() { return Split(/*at_end=*/true); }

 private:
  TextAndCalls Split(bool at_end);
  bool SkipCloser(bool at_end);

  const ToolStyle& style_;
  std::string held_;
  bool is_in_call_ = false, is_after_call_ = false;
};

}  // namespace gemcut
