#include "runtime/service/mailbox.h"

#include "runtime/platform/interrupt.h"
#include "runtime/service/exchange.h"

namespace gemcut::service {
namespace {

int64_t BytesOf(const Delta& delta) {
  size_t bytes = delta.thought.size() + delta.text.size();
  for (const ToolCall& call : delta.calls) bytes += sizeof call + call.name.size() + call.arguments.size();
  for (const Logprobs& token : delta.logprobs) bytes += sizeof token + token.likeliest.capacity() * sizeof(ScoredToken);
  return static_cast<int64_t>(bytes);
}

}  // namespace

void Mailbox::Put(int choice, Delta delta) noexcept {
  const std::lock_guard lock(mutex_);
  if (shortage_ != Shortage::kNone) return;
  NoteArrival();
  const int64_t bytes = BytesOf(delta), in_all = budget_.held += bytes;
  untaken_bytes_ += bytes;
  const int64_t own = untaken_bytes_ + taken_bytes_;
  if (own > budget_.bytes / 4) return Drop(Shortage::kOwnShare);
  if (in_all > budget_.bytes && own > budget_.bytes / 1000) return Drop(Shortage::kMemory);
  try {
    updates_[choice].delta.Append(std::move(delta));
  } catch (const std::bad_alloc&) {
    return Drop(Shortage::kMemory);
  }
  is_ready_ |= streams_;
  if (is_ready_) ready_.notify_one();
}

void Mailbox::End(int choice, absl::StatusOr<Outcome> end) noexcept {
  const std::lock_guard lock(mutex_);
  NoteArrival();
  failure_.Update(end.status());
  try {
    if (end.ok()) updates_[choice].end = *end;
  } catch (const std::bad_alloc&) {
    Drop(Shortage::kMemory);
  }
  is_ready_ = true;
  ready_.notify_one();
}

void Mailbox::Drop(Shortage shortage) {
  shortage_ = shortage;
  updates_.clear();
  budget_.held -= std::exchange(untaken_bytes_, 0);
  ready_.notify_one();
}

void Mailbox::NoteArrival() {
  last_arrival_ = stopwatch_.seconds();
  if (first_arrival_ == 0) first_arrival_ = last_arrival_;
}

std::pair<double, double> Mailbox::seconds() const {
  const std::lock_guard lock(mutex_);
  return {first_arrival_, last_arrival_ - first_arrival_};
}

void Mailbox::NotePrefill(PrefillProgress progress) {
  const std::lock_guard lock(mutex_);
  prefill_ = progress;
}

std::map<int, ChoiceUpdate> Mailbox::Take() {
  std::unique_lock lock(mutex_);
  if (streams_) budget_.held -= std::exchange(taken_bytes_, 0);
  ready_.wait_for(lock, poll_interval_, [&] { return is_ready_ || shortage_ != Shortage::kNone || !failure_.ok(); });
  if (shortage_ == Shortage::kMemory) Need(OutOfMemory());
  if (shortage_ == Shortage::kOwnShare) {
    Need(Invalid("the replies and their logprobs have grown past ", budget_.bytes / 4, " bytes before being sent; ",
                 streams_ ? "read the stream as it comes" : "stream them, or lower n, max_tokens or top_logprobs"));
  }
  if (updates_.empty()) Need(failure_);
  if (!streams_ && IsClientGone()) Need(absl::CancelledError("the client has gone"));
  is_ready_ = false;
  taken_bytes_ += std::exchange(untaken_bytes_, 0);
  std::map<int, ChoiceUpdate> updates = std::exchange(updates_, {});
  const auto [cached, done, total] = std::exchange(prefill_, {});
  lock.unlock();
  if (total != 0) ReportProgress("prompt", done, total);
  return updates;
}

bool Mailbox::is_gone() const {
  const std::lock_guard lock(mutex_);
  return shortage_ != Shortage::kNone || !failure_.ok() || IsClientGone();
}

void Mailbox::Close() {
  const std::lock_guard lock(mutex_);
  is_client_gone_ = nullptr;
}

}  // namespace gemcut::service
