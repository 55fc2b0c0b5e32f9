// Takes the tool calls out of an answer as it arrives. The result does not depend on how the text is cut.
#pragma once

#include "runtime/text/toolcalls/call_reader.h"

namespace gemcut {

struct TextAndCalls {
  std::string text;
  std::vector<ToolCall> calls;
};

// A call is held back until it is whole. One that cannot be read is given as text, markers and all.
class CallSplitter {
 public:
  explicit CallSplitter(const ToolStyle& style) : style_(style) {}

  // The markers must be spelled out in `chunk`.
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
