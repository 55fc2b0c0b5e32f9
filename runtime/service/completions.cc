#include "runtime/service/completions.h"

#include "runtime/service/answer.h"
#include "runtime/service/mailbox.h"

namespace gemcut::service {
namespace {

std::string Event(const OrderedJson& data) { return Cat("data: ", JsonText(data), "\n\n"); }

class Replies : public Stream {
 public:
  Replies(const CompletionRequest& request, Answer answer, std::shared_ptr<Mailbox> mailbox, QueueLimit::Place place)
      : answer_(std::move(answer)),
        mailbox_(std::move(mailbox)),
        place_(std::move(place)),
        unfinished_(request.choices()),
        streams_usage_(request.streams_usage) {}
  ~Replies() override { mailbox_->Close(); }

  OrderedJson Whole() {
    std::vector<Delta> deltas(unfinished_);
    std::vector<Outcome> ends(unfinished_);
    while (unfinished_ > 0) {
      if (mailbox_->is_gone()) Need(absl::CancelledError("the client has gone"));
      for (auto& [choice, news] : mailbox_->Take()) {
        deltas[choice].Append(std::move(news.delta));
        if (!news.end) continue;
        ends[choice] = Need(*std::move(news.end));
        --unfinished_;
      }
    }
    return answer_.Whole(deltas, ends);
  }

  std::optional<std::string> Next() override {
    if (unfinished_ == 0) return std::nullopt;
    std::string events;
    for (const auto& [choice, news] : mailbox_->Take()) {
      if (!news.delta.empty()) events += Event(answer_.Chunk(choice, news.delta, nullptr));
      if (!news.end) continue;
      if (!news.end->ok()) return Last(events + Event(ErrorJson(ErrorOf(news.end->status()))));
      events += Event(answer_.Chunk(choice, {}, &**news.end));
      --unfinished_;
    }
    if (unfinished_ > 0) return events.empty() ? ": waiting\n\n" : events;
    return Last(Cat(events, streams_usage_ ? Event(answer_.UsageChunk()) : "", "data: [DONE]\n\n"));
  }

 private:
  // The place is free before the client hears, so that it can ask again at once.
  std::string Last(std::string events) {
    unfinished_ = 0;
    place_.reset();
    mailbox_->Close();
    return events;
  }

  Answer answer_;
  std::shared_ptr<Mailbox> mailbox_;
  QueueLimit::Place place_;
  int unfinished_;
  bool streams_usage_;
};

}  // namespace

Completions::Completions(std::unique_ptr<BatchModel> model, SchedulerOptions options, const Tokenizer& tokenizer,
                         std::string_view chat_source, CompletionOptions defaults)
    : model_(tokenizer, chat_source, std::move(defaults), model->traits().vocab_size, model->traits().context_size),
      scheduler_(std::move(model), std::move(options)) {}

Response Completions::Respond(const CompletionRequest& request, const std::string& model_name, Client client) {
  const auto mailbox = std::make_shared<Mailbox>(std::move(client.is_gone), request.streams, client.patience);
  auto replies = std::make_unique<Replies>(request, Answer(request, model_.tokenizer, model_name), mailbox,
                                           std::move(client.place));
  std::vector<Job> jobs;
  for (int choice = 0; choice < request.choices(); ++choice) {
    CompletionOptions options = request.options;
    options.sampling.seed += choice % request.choices_each;
    const auto on_delta = [mailbox, choice,
                           on_first = choice == 0 ? client.on_first_token : nullptr](Delta delta) mutable {
      if (on_first) std::exchange(on_first, nullptr)();
      mailbox->Put(choice, {std::move(delta)});
    };
    jobs.push_back({Completion(model_.tokenizer, request.prompts[choice / request.choices_each], std::move(options),
                               model_.context_size),
                    request.reuses_prefix, [mailbox] { return mailbox->is_gone(); }, on_delta,
                    [mailbox, choice](absl::StatusOr<Outcome> end) { mailbox->Put(choice, {.end = std::move(end)}); }});
    if (choice == 0) jobs.back().on_prompt = std::bind_front(&Mailbox::NotePrompt, mailbox);
  }
  scheduler_.Add(std::move(jobs));
  if (request.streams) return {.content_type = "text/event-stream", .stream = std::move(replies)};
  return {.body = JsonText(replies->Whole())};
}

}  // namespace gemcut::service
