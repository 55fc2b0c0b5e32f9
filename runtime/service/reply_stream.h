// The replies to one request, as typed events. Each wire format, and the C API, is an encoder of these.
//
// Every choice gives any number of ChoiceDelta and then one ChoiceEnd, and the choices interleave. The last event is
// either a Usage or, at any point, an ApiError. Whatever the formats have in common is settled here: call ids, finish
// reasons, hidden thoughts and token counts.
#pragma once

#include <variant>

#include "runtime/service/completion_request.h"
#include "runtime/service/mailbox.h"
#include "runtime/service/queue_limit.h"

namespace gemcut::service {

// In a delta, the thought comes before the text, and the text before the calls. Each call is complete, and has an id
// that is unique in its conversation. There are at most kLogprobsAtOnce logprobs.
struct ChoiceDelta {
  int choice;
  Delta delta;
};

enum class FinishReason { kStop, kLength, kToolCalls };
const char* NameOf(FinishReason reason);  // As OpenAI and gemcut.h spell it.

struct ChoiceEnd {
  int choice;
  FinishReason reason;
  std::string stop_string = {};  // If one ended it.
};

using ReplyEvent = std::variant<ChoiceDelta, ChoiceEnd, Usage, ApiError>;

// Nine random letters and digits, which every chat template takes as the id of a call.
std::string RandomId();

// Not thread-safe. Destroying it cancels the choices that have not ended.
class ReplyStream {
 public:
  ReplyStream(const CompletionRequest& request, std::shared_ptr<Mailbox> mailbox, QueueLimit::Place place,
              RequestRecord* record = nullptr);
  ReplyStream(const ReplyStream&) = delete;
  ~ReplyStream() { mailbox_->Close(); }

  bool has_logprobs() const { return has_logprobs_; }
  int64_t prompt_tokens() const { return usage_.prompt_tokens; }
  bool is_over() const { return unfinished_ == 0; }

  // Gives the events since the last call, or none if the request's poll interval passes first. It must not be over.
  std::vector<ReplyEvent> Take();

 private:
  void AddDelta(int choice, Delta delta, std::vector<ReplyEvent>& events);
  ChoiceEnd End(int choice, const Outcome& outcome);
  void Close();
  ApiError Fail(ApiError error);

  std::shared_ptr<Mailbox> mailbox_;
  QueueLimit::Place place_;
  RequestRecord* record_;
  int choices_each_, unfinished_;
  bool shows_thoughts_, has_logprobs_;
  std::set<std::string> call_ids_;
  std::vector<bool> has_called_;  // By choice.
  Usage usage_;
};

}  // namespace gemcut::service
