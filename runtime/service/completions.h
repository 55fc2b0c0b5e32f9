// The routes that generate text.
#pragma once

#include "runtime/scheduler/scheduler_thread.h"
#include "runtime/service/completion_request.h"
#include "runtime/service/mailbox.h"
#include "runtime/service/queue_limit.h"

namespace gemcut::service {

// Safe to use from several threads.
class Completions {
 public:
  // `chat_source` and `defaults` are as in TextModel, and `unsent_bytes` as in UnsentBudget.
  Completions(std::unique_ptr<BatchModel> model, SchedulerOptions options, const Tokenizer& tokenizer,
              std::string_view chat_source, CompletionOptions defaults, int64_t unsent_bytes = int64_t{256} << 20);

  const TextModel& model() const { return model_; }
  const SchedulerThread& scheduler() const { return scheduler_; }

  struct Client {
    std::function<bool()> is_gone;
    std::chrono::milliseconds patience;
    QueueLimit::Place place;
    std::function<void()> on_first_token;  // Called on the scheduler's thread.
    std::string tenant;
  };
  // Waits for the whole answer, unless it streams. A long one comes as a stream of its JSON.
  Response Respond(const CompletionRequest& request, const std::string& model_name, Client client);

 private:
  TextModel model_;
  UnsentBudget unsent_;
  std::atomic<int64_t> requests_ = 0;
  SchedulerThread scheduler_;
};

}  // namespace gemcut::service
