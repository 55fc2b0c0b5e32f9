#include "runtime/text/toolcalls/call_splitter.h"

#include <algorithm>

namespace gemcut {
namespace {

constexpr std::string_view kAroundCalls = " \n";

// Returns the position of the opener, or of a prefix of it at the end of the text.
size_t WhereOpenerMayStart(std::string_view text, std::string_view opener) {
  if (const size_t at = text.find(opener); at != std::string_view::npos) return at;
  size_t at = text.size() - std::min(text.size(), opener.size());
  while (!opener.starts_with(text.substr(at))) ++at;
  return at;
}

}  // namespace

TextAndCalls CallSplitter::Push(std::string_view chunk) {
  held_ += chunk;
  const bool may_end_call = chunk.find_first_of("}]") != std::string_view::npos;
  return is_in_call_ && !may_end_call ? TextAndCalls() : Split(/*at_end=*/false);
}

// Returns false if it needs more text to decide.
bool CallSplitter::SkipCloser(bool at_end) {
  while (true) {
    held_.erase(0, held_.find_first_not_of(kAroundCalls));
    if (style_.closer.empty() || !held_.starts_with(style_.closer)) break;
    held_.erase(0, style_.closer.size());
  }
  is_after_call_ = !at_end && style_.closer.starts_with(held_);
  return !is_after_call_;
}

TextAndCalls CallSplitter::Split(bool at_end) {
  TextAndCalls out;
  const auto give = [&](size_t bytes) {
    out.text += held_.substr(0, bytes);
    held_.erase(0, bytes);
  };
  while (!is_after_call_ || SkipCloser(at_end)) {
    const size_t opener = WhereOpenerMayStart(held_, style_.opener), call = opener + style_.opener.size();
    const size_t blanks = std::string_view(held_).substr(0, opener).find_last_not_of(kAroundCalls) + 1;
    is_in_call_ = call <= held_.size();
    if (!is_in_call_) {
      give(at_end ? held_.size() : blanks);
      break;
    }
    CallReading reading = ReadCalls(style_, std::string_view(held_).substr(call));
    if (reading.state == CallReading::kComplete) {
      give(blanks);
      held_.erase(0, call - blanks + reading.bytes);
      std::ranges::move(reading.calls, std::back_inserter(out.calls));
      is_in_call_ = false;
      is_after_call_ = true;
    } else if (reading.state == CallReading::kMalformed || at_end) {
      give(call);
    } else {
      give(blanks);
      break;
    }
  }
  return out;
}

}  // namespace gemcut
