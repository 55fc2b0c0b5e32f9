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

  // Only before the first request.
  void AddAdapter(const std::string& name, std::shared_ptr<const Adapter> adapter, const ChatSetup& chat);

  // Here and below, `adapter` is the name of one that was added, or empty.
  const TextModel& model(const std::string& adapter = {}) const { return *choices_.at(adapter).text; }
  const SchedulerThread& scheduler() const { return scheduler_; }

  // Submits a job for each choice. `on_first_token` is called on the scheduler's thread.
  std::unique_ptr<ReplyStream> Start(const CompletionRequest& request, const std::string& adapter, const Client& client,
                                     QueueLimit::Place place, const std::function<void()>& on_first_token);

 private:
  struct Choice {
    const TextModel* text;
    std::shared_ptr<const Adapter> adapter = {};
  };

  TextModel model_;
  std::string own_source_;
  std::map<std::string, TextModel> by_template_;  // For the adapters that chat in another way.
  std::map<std::string, Choice> choices_ = {{"", {&model_}}};
  UnsentBudget unsent_;
  std::atomic<int64_t> requests_ = 0;
  SchedulerThread scheduler_;
};

}  // namespace gemcut::service
