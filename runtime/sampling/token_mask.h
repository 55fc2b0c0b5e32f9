// The mask of constrained decoding: which tokens may come next. It may be computed on another thread.
#pragma once

#include <algorithm>
#include <cmath>
#include <exception>
#include <optional>
#include <typeinfo>

#include "runtime/text/grammar/constraint.h"

namespace gemcut {

// Not thread-safe.
class TokenMask {
 public:
  TokenMask(grammar::Rules rules, std::vector<int32_t> stop_ids)
      : rules_(std::move(rules)), stop_ids_(std::move(stop_ids)) {}

  // Notes a token of the reply, for the next Compute().
  void Push(int32_t token) { token_ = token; }

  // Finds the tokens that may come next. The schema decides how long that takes.
  void Compute() noexcept {
    try {
      if (!constraint_) constraint_.emplace(rules_, stop_ids_);
      if (token_) constraint_->Accept(*token_);
      may_end_ = constraint_->may_end();
      is_finished_ = token_ && constraint_->is_finished();
      if (is_finished_) return;
      ceilings_.assign(rules_.tokens->size(), INFINITY);
      failure_ = constraint_->Mask(ceilings_);
    } catch (...) {
      exception_ = std::current_exception();
    }
  }

  bool may_end() const { return may_end_; }

  // Whether the text is complete, and nothing may follow it.
  bool is_finished() const { return is_finished_; }

  // Fails if no token is left.
  absl::Status Apply(std::span<float> logits) const {
    RETURN_IF_ERROR(exception_ ? StatusOfThrown() : failure_);
    for (size_t id = 0; id < ceilings_.size(); ++id) logits[id] = std::min(logits[id], ceilings_[id]);
    return absl::OkStatus();
  }

 private:
  // Any exception but a lack of memory or an internal error is blamed on the schema.
  absl::Status StatusOfThrown() const {
    try {
      std::rethrow_exception(exception_);
    } catch (const std::bad_alloc& error) {
      return StatusOfException(error);
    } catch (const std::exception& error) {
      return typeid(error) == typeid(std::logic_error) ? StatusOfException(error) : Invalid(error.what());
    }
  }

  grammar::Rules rules_;
  std::vector<int32_t> stop_ids_;
  std::optional<grammar::Constraint> constraint_;
  std::optional<int32_t> token_;
  std::vector<float> ceilings_;  // By token: infinity, or minus infinity if it is masked.
  bool may_end_ = false, is_finished_ = false;
  absl::Status failure_;
  std::exception_ptr exception_;
};

}  // namespace gemcut
