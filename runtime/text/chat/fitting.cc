#include "runtime/text/chat/fitting.h"

#include <optional>
#include <utility>

#include "runtime/text/chat/repairs.h"
#include "runtime/text/jinja/evaluator.h"

namespace gemcut::chat {
namespace {

class Fitting {
 public:
  Fitting(const jinja::Template& parsed, Dict variables, const TracedMessages& messages)
      : parsed_(parsed), variables_(std::move(variables)), messages_(messages) {}

  Text Run() && {
    Repairs repairs;
    int tried = 0;
    bool fits = Fits(repairs);
    while (!fits && tried < kMakeParts) fits = Fits(repairs.set(tried++));
    const jinja::Error reason = error_;
    // A template that explicitly refuses a string needs parts with fields that a repair cannot invent.
    if (!fits && !reason.refusal) fits = Fits(repairs.set(tried++));
    if (!fits && !partial_) throw jinja::Error(reason);
    if (!fits) return *std::move(partial_);

    // Undo unneeded repairs, which would change turns that the prefix cache holds.
    for (int repair = tried - 2; repair >= 0; --repair) {
      if (!Fits(repairs.reset(repair))) repairs.set(repair);
    }
    return std::move(whole_);
  }

 private:
  // Whether the template accepts the repaired messages, and omits none of them.
  bool Fits(Repairs repairs) {
    try {
      const Value form = Repaired(messages_.list(), repairs);
      if (Equal(form, whole_form_)) return true;
      if (Equal(form, std::exchange(last_form_, form))) return false;
      Put(variables_, "messages", form);
      Text prompt = messages_.PromptOf(jinja::Render(parsed_, variables_));
      if (!messages_.IsComplete(prompt, /*assistants_parts=*/!repairs[kJoinParts])) {
        if (!partial_) partial_ = std::move(prompt);
        return false;
      }
      whole_form_ = form;
      whole_ = std::move(prompt);
      return true;
    } catch (const jinja::Error& error) {
      error_ = error;
      return false;
    }
  }

  const jinja::Template& parsed_;
  Dict variables_;
  const TracedMessages& messages_;

  Value last_form_, whole_form_;
  Text whole_;
  std::optional<Text> partial_;  // The fallback for a template that omits earlier turns under every repair.
  jinja::Error error_;
};

}  // namespace

Text RenderFitted(const jinja::Template& parsed, Dict variables, const TracedMessages& messages) {
  return Fitting(parsed, std::move(variables), messages).Run();
}

}  // namespace gemcut::chat
