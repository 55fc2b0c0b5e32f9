// The grammar of a whole reply: perhaps a thought, and then JSON or calls to tools.
#pragma once

#include <algorithm>
#include <mutex>
#include <optional>

#include "runtime/text/grammar/constraint.h"
#include "runtime/text/tokenizer/tokenizer.h"
#include "runtime/text/toolcalls/json_text.h"
#include "runtime/text/toolcalls/tool_style.h"

namespace gemcut {

struct ToolRule {
  std::string name;
  OrderedJson parameters;
  bool is_strict;  // If not, keywords that cannot be enforced are left out.
};

struct ReplyShape {
  std::optional<OrderedJson> schema = {};  // Of an answer that is no call. None for any text.
  const ToolStyle* style = nullptr;
  std::vector<ToolRule> tools = {};
  bool must_call = false, may_call_many = true;
  bool knows_other_tools = false;  // From its prompt, which it may not call.
  bool may_think = true;           // Where the prompt leaves that to the model.

  // If not, the model is free to write as it will.
  bool needs_rules() const {
    return schema || must_call || knows_other_tools || std::ranges::any_of(tools, &ToolRule::is_strict);
  }
};

// Checks a schema without a model.
absl::Status CheckSchema(const OrderedJson& schema);

// One for each model. Safe to use from several threads.
class ReplyRules {
 public:
  // `unspoken` are the tokens that are no part of any text: those that stop a reply, and the suppressed ones.
  ReplyRules(Tokenizer tokenizer, int32_t vocab_size, std::vector<int32_t> unspoken)
      : tokenizer_(std::move(tokenizer)), vocab_size_(vocab_size), unspoken_(std::move(unspoken)) {}

  // The first call arranges the vocabulary, which takes a tenth of a second for a large one.
  absl::StatusOr<grammar::Rules> For(const ReplyShape& shape, std::span<const int32_t> prompt) const;

 private:
  void IndexTokens() const;

  Tokenizer tokenizer_;
  int32_t vocab_size_;
  std::vector<int32_t> unspoken_;
  mutable std::once_flag indexed_;
  mutable std::shared_ptr<const grammar::TokenIndex> index_;
};

}  // namespace gemcut
