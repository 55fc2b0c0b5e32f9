// Builds the grammar for constrained decoding of a reply: an optional thought, then JSON or tool calls.
#pragma once

#include <algorithm>
#include <mutex>
#include <optional>

#include "runtime/text/grammar/constraint.h"
#include "runtime/text/json/json_text.h"
#include "runtime/text/tokenizer/tokenizer.h"
#include "runtime/text/toolcalls/tool_style.h"

namespace gemcut {

struct ToolRule {
  std::string name;
  OrderedJson parameters;
  bool is_strict;  // If false, keywords that cannot be enforced are dropped.
};

struct ReplyShape {
  std::optional<OrderedJson> schema = {};  // Constrains an answer that is not a call. None allows any text.
  bool is_bare = false;  // The schema is a string's, and the answer is that string's own text, not JSON.
  const ToolStyle* style = nullptr;
  std::vector<ToolRule> tools = {};
  bool must_call = false, may_call_many = true;
  bool knows_other_tools = false;  // The prompt lists tools that the model may not call.
  bool may_think = true;           // Applies if the prompt does not decide it.

  // If false, the reply is unconstrained.
  bool needs_rules() const {
    return schema || must_call || knows_other_tools || style == &kDescribedTools ||
           std::ranges::any_of(tools, &ToolRule::is_strict);
  }
};

// Checks a schema without a model.
absl::Status CheckSchema(const OrderedJson& schema);

// The schema of a bare answer that matches `regex` as a whole.
absl::StatusOr<OrderedJson> SchemaOfRegex(std::string_view regex);

// One for each model. Safe to use from several threads.
class ReplyRules {
 public:
  // `non_text_ids` are the tokens that never appear in text: stop tokens and suppressed tokens.
  ReplyRules(Tokenizer tokenizer, int32_t vocab_size, std::vector<int32_t> non_text_ids)
      : tokenizer_(std::move(tokenizer)), vocab_size_(vocab_size), non_text_ids_(std::move(non_text_ids)) {}

  // The first call indexes the vocabulary, which takes about 0.1 s for a large one.
  absl::StatusOr<grammar::Rules> For(const ReplyShape& shape, std::span<const int32_t> prompt) const;

 private:
  void IndexTokens() const;

  Tokenizer tokenizer_;
  int32_t vocab_size_;
  std::vector<int32_t> non_text_ids_;
  mutable std::once_flag indexed_;
  mutable std::shared_ptr<const grammar::TokenIndex> index_;
};

}  // namespace gemcut
