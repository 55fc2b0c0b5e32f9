#include "runtime/service/reply_stream.h"

#include <random>

#include "runtime/service/logprobs_json.h"

namespace gemcut::service {

const char* NameOf(FinishReason reason) {
  if (reason == FinishReason::kToolCalls) return "tool_calls";
  return reason == FinishReason::kLength ? "length" : "stop";
}

std::string RandomId() {
  std::random_device device;
  return CallIdFrom(uint64_t{device()} << 32 | device());
}

ReplyStream::ReplyStream(const CompletionRequest& request, std::shared_ptr<Mailbox> mailbox, QueueLimit::Place place,
                         RequestRecord* record)
    : mailbox_(std::move(mailbox)),
      place_(std::move(place)),
      record_(record),
      choices_each_(request.choices_each),
      unfinished_(request.choices()),
      shows_thoughts_(request.shows_thoughts),
      has_logprobs_(request.options.logprobs.has_value()),
      call_ids_(request.call_ids),
      has_called_(request.choices()) {
  for (const TokenPrompt& prompt : request.prompts) usage_.prompt_tokens += std::ssize(prompt.tokens);
}

std::vector<ReplyEvent> ReplyStream::Take() try {
  std::vector<ReplyEvent> events;
  for (auto& [choice, update] : mailbox_->Take()) {
    if (!update.delta.empty()) AddDelta(choice, std::move(update.delta), events);
    if (update.end) events.emplace_back(End(choice, *update.end));
  }
  if (!is_over()) return events;
  Close();
  std::tie(usage_.prompt_seconds, usage_.reply_seconds) = mailbox_->seconds();
  if (record_ != nullptr) record_->usage = usage_;
  events.emplace_back(usage_);
  return events;
} catch (const ApiError& error) {
  return {Fail(error)};
} catch (const std::bad_alloc&) {
  return {Fail(ErrorOf(OutOfMemory()))};
}

ApiError ReplyStream::Fail(ApiError error) {
  Close();
  RecordFailure(error, record_);
  return error;
}

void ReplyStream::AddDelta(int choice, Delta delta, std::vector<ReplyEvent>& events) {
  if (!shows_thoughts_) delta.thought.clear();
  for (ToolCall& call : delta.calls) {
    // The model's own id is kept if it can be, so that the next turn's prompt has the very tokens that it wrote.
    while (!IsCallId(call.id) || !call_ids_.insert(call.id).second) call.id = RandomId();
    has_called_[choice] = true;
  }
  // Logprobs pile up behind a slow reader, and their text is large, so they are spread over several events.
  std::vector<Logprobs> logprobs = std::exchange(delta.logprobs, {});
  size_t next = 0;
  do {
    while (next < logprobs.size() && delta.logprobs.size() < kLogprobsAtOnce) {
      delta.logprobs.push_back(std::move(logprobs[next++]));
    }
    events.emplace_back(ChoiceDelta{choice, std::exchange(delta, {})});
  } while (next < logprobs.size());
}

ChoiceEnd ReplyStream::End(int choice, const Outcome& outcome) {
  --unfinished_;
  if (choice % choices_each_ == 0) usage_.cached_tokens += outcome.cached_tokens;
  usage_.reply_tokens += outcome.reply_tokens;
  usage_.thought_tokens += outcome.thought_tokens;
  if (outcome.finish == Finish::kLength) return {choice, FinishReason::kLength};
  return {choice, has_called_[choice] ? FinishReason::kToolCalls : FinishReason::kStop, outcome.stop_string};
}

// The place in the queue is freed before the client sees the last event, so that it can ask again at once.
void ReplyStream::Close() {
  unfinished_ = 0;
  place_.reset();
  mailbox_->Close();
}

}  // namespace gemcut::service
