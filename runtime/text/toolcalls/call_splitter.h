// Extracts tool calls from a streamed answer. The result does not depend on how the text is chunked.
#pragma once

#include "runtime/text/toolcalls/call_reader.h"

namespace gemcut {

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
