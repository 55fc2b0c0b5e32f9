// Constrained decoding: masks the logits of the tokens that a grammar does not allow next.
#pragma once

#include <map>
#include <memory>
#include <optional>

#include "runtime/platform/status.h"
#include "runtime/text/grammar/distinct_items.h"

namespace gemcut::grammar {

// Cheap to copy, and safe to share between threads.
struct Rules {
  std::shared_ptr<const Grammar> grammar;
  std::shared_ptr<const TokenIndex> tokens;
  bool has_free_text = false;  // Whether an answer may be any text, and so may be cut anywhere.
};

// The work for each token is bounded. Constraints share no mutable state, so each may run on its own thread.
class Constraint {
 public:
  // `stop_ids` are allowed wherever the text may end.
  Constraint(const Rules& rules, std::vector<int32_t> stop_ids);

  // Fails if no token is left, or if finding them would take too much work.
  absl::Status Mask(std::span<float> logits);
  void Accept(int32_t token);

  bool may_end() const { return automaton_.may_end(state_); }

  // Whether the text is complete, and nothing may follow it.
  bool is_finished() const { return automaton_.may_end(state_) && !automaton_.may_go_on(state_); }

 private:
  std::shared_ptr<const TokenIndex> tokens_;
  std::vector<int32_t> stop_ids_;
  Automaton automaton_;
  Automaton::State state_;
  std::map<Automaton::State, TokenSet> masks_;
  std::optional<DistinctItems> distinct_;
};

}  // namespace gemcut::grammar
