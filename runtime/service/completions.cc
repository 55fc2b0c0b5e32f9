#include "runtime/service/completions.h"

namespace gemcut::service {

Completions::Completions(std::unique_ptr<BatchModel> model, SchedulerOptions options, const Tokenizer& tokenizer,
                         const ChatSetup& chat, CompletionOptions defaults, int64_t unsent_bytes)
    : model_(tokenizer, chat, std::move(defaults), model->traits().vocab_size, model->traits().context_size),
      own_source_(chat.source),
      unsent_{unsent_bytes},
      scheduler_(std::move(model), std::move(options)) {}

void Completions::AddAdapter(const std::string& name, std::shared_ptr<const Adapter> adapter, const ChatSetup& chat) {
  const TextModel* text = &model_;
  if (chat.source != own_source_) {
    text =
        &by_template_
             .try_emplace(chat.source, model_.tokenizer, chat, model_.defaults, model_.vocab_size, model_.context_size)
             .first->second;
  }
  choices_[name] = {text, std::move(adapter)};
}

std::unique_ptr<ReplyStream> Completions::Start(const CompletionRequest& request, const std::string& adapter,
                                                const Client& client, QueueLimit::Place place,
                                                const std::function<void()>& on_first_token) {
  const auto mailbox = std::make_shared<Mailbox>(client.is_gone, request.streams, client.poll_interval, unsent_);
  auto replies = std::make_unique<ReplyStream>(request, mailbox, std::move(place), client.record);
  const Owner owner = {client.tenant, ++requests_};
  const std::shared_ptr<const Adapter>& weights = choices_.at(adapter).adapter;
  std::vector<Job> jobs;
  for (int choice = 0; choice < request.choices(); ++choice) {
    CompletionOptions options = request.options;
    options.sampling.seed += choice % request.choices_each;
    TokenPrompt prompt = request.prompts[choice / request.choices_each];
    if (weights) prompt.adapter = weights->digest;
    Job job = {.completion = {model_.tokenizer, std::move(prompt), std::move(options), model_.context_size},
               .max_cached_tokens = request.reuses_prefix ? kUnlimited : 0,
               .owner = owner,
               .adapter = weights};
    job.is_cancelled = [mailbox] { return mailbox->is_gone(); };
    if (choice == 0) job.on_prefill = std::bind_front(&Mailbox::NotePrefill, mailbox);
    job.on_delta = [mailbox, choice, on_first = choice == 0 ? on_first_token : nullptr](Delta delta) mutable {
      if (on_first) std::exchange(on_first, nullptr)();
      mailbox->Put(choice, std::move(delta));
    };
    job.on_end = std::bind_front(&Mailbox::End, mailbox, choice);
    jobs.push_back(std::move(job));
  }
  scheduler_.Add(std::move(jobs));
  return replies;
}

}  // namespace gemcut::service
