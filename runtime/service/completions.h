// Turns requests for text into jobs for a scheduler on its own thread.
#pragma once

#include "runtime/scheduler/scheduler_thread.h"
#include "runtime/service/reply_stream.h"

namespace gemcut::service {

// Safe to use from several threads.
class Completions {
 public:
  // `defaults` is as in TextModel, and `unsent_bytes` as in UnsentBudget.
  Completions(std::unique_ptr<BatchModel> model, SchedulerOptions options, const Tokenizer& tokenizer,
              const ChatSetup& chat, CompletionOptions defaults, int64_t unsent_bytes = int64_t{256} << 20);

  const TextModel& model() const { return model_; }
  const SchedulerThread& scheduler() const { return scheduler_; }

  // Submits a job for each choice. `on_first_token` is called on the scheduler's thread.
  std::unique_ptr<ReplyStream> Start(const CompletionRequest& request, const Client& client, QueueLimit::Place place,
                                     const std::function<void()>& on_first_token);

 private:
  TextModel model_;
  UnsentBudget unsent_;
  std::atomic<int64_t> requests_ = 0;
  SchedulerThread scheduler_;
};

}  // namespace gemcut::service
