#include "runtime/service/completions.h"

#include "runtime/service/answer.h"
#include "runtime/service/logprobs_json.h"

namespace gemcut::service {
namespace {

constexpr size_t kPieceBytes = size_t{256} << 10;

std::string Event(const std::string& data) { return Cat("data: ", data, "\n\n"); }

class Replies : public Stream {
 public:
  Replies(const CompletionRequest& request, Answer answer, std::shared_ptr<Mailbox> mailbox, QueueLimit::Place place)
      : answer_(std::move(answer)),
        mailbox_(std::move(mailbox)),
        place_(std::move(place)),
        unfinished_(request.choices()),
        streams_(request.streams),
        streams_usage_(request.streams_usage) {}
  ~Replies() override { mailbox_->Close(); }

  void AwaitWhole() {
    std::vector<Delta> deltas(unfinished_);
    std::vector<Outcome> ends(unfinished_);
    while (unfinished_ > 0) {
      for (auto& [choice, news] : mailbox_->Take()) {
        deltas[choice].Append(std::move(news.delta));
        if (!news.end) continue;
        ends[choice] = *news.end;
        --unfinished_;
      }
    }
    Finish();
    unsent_ = answer_.Whole(std::move(deltas), ends);
  }

  // Otherwise the whole answer is left for Next().
  std::optional<std::string> TakeIfShort() {
    std::string start = unsent_.Take(kPieceBytes);
    if (unsent_.empty()) return start;
    unsent_.PutBack(std::move(start));
    return std::nullopt;
  }

  // A piece of a stream is whole events.
  std::optional<std::string> Next() override {
    if (unfinished_ == 0 && unsent_.empty()) return std::nullopt;
    if (!streams_) return unsent_.Take(kPieceBytes);
    try {
      if (unsent_.empty()) AddEvents();
      return unsent_.empty() ? ": waiting\n\n" : unsent_.Take(kPieceBytes);
    } catch (const ApiError& error) {
      return Fail(error);
    } catch (const std::bad_alloc&) {
      return Fail(ErrorOf(OutOfMemory()));
    }
  }

 private:
  void AddEvents() {
    for (auto& [choice, news] : mailbox_->Take()) {
      if (!news.delta.empty()) AddChunks(choice, std::move(news.delta));
      if (!news.end) continue;
      unsent_.AddLater([this, choice, end = *news.end] { return Event(answer_.Chunk(choice, {}, &end)); });
      --unfinished_;
    }
    if (unfinished_ > 0) return;
    Finish();
    if (streams_usage_) unsent_.AddLater([this] { return Event(answer_.UsageChunk()); });
    unsent_.Add(Event("[DONE]"));
  }

  // The logprobs that a slow reader has let pile up take several.
  void AddChunks(int choice, Delta delta) {
    std::vector<Logprobs> logprobs = std::exchange(delta.logprobs, {});
    size_t next = 0;
    do {
      while (next < logprobs.size() && delta.logprobs.size() < kLogprobsAtOnce)
        delta.logprobs.push_back(std::move(logprobs[next++]));
      unsent_.AddLater([this, choice, part = std::exchange(delta, {})]() mutable {
        return Event(answer_.Chunk(choice, std::move(part), nullptr));
      });
    } while (next < logprobs.size());
  }

  std::string Fail(const ApiError& error) {
    Finish();
    unsent_.Clear();
    return Event(JsonText(ErrorJson(error)));
  }

  // The place is free before the client hears, so that it can ask again at once.
  void Finish() {
    unfinished_ = 0;
    place_.reset();
    mailbox_->Close();
  }

  Answer answer_;
  LazyText unsent_;
  std::shared_ptr<Mailbox> mailbox_;
  QueueLimit::Place place_;
  int unfinished_;
  bool streams_, streams_usage_;
};

}  // namespace

Completions::Completions(std::unique_ptr<BatchModel> model, SchedulerOptions options, const Tokenizer& tokenizer,
                         std::string_view chat_source, CompletionOptions defaults, int64_t unsent_bytes)
    : model_(tokenizer, chat_source, std::move(defaults), model->traits().vocab_size, model->traits().context_size),
      unsent_{unsent_bytes},
      scheduler_(std::move(model), std::move(options)) {}

Response Completions::Respond(const CompletionRequest& request, const std::string& model_name, Client client) {
  const auto mailbox = std::make_shared<Mailbox>(std::move(client.is_gone), request.streams, client.patience, unsent_);
  auto replies = std::make_unique<Replies>(request, Answer(request, model_.tokenizer, model_name), mailbox,
                                           std::move(client.place));
  const Owner owner = {std::move(client.tenant), request.cache_salt, ++requests_};
  std::vector<Job> jobs;
  for (int choice = 0; choice < request.choices(); ++choice) {
    CompletionOptions options = request.options;
    options.sampling.seed += choice % request.choices_each;
    const auto on_delta = [mailbox, choice,
                           on_first = choice == 0 ? client.on_first_token : nullptr](Delta delta) mutable {
      if (on_first) std::exchange(on_first, nullptr)();
      mailbox->Put(choice, std::move(delta));
    };
    jobs.push_back({Completion(model_.tokenizer, request.prompts[choice / request.choices_each], std::move(options),
                               model_.context_size),
                    request.reuses_prefix, [mailbox] { return mailbox->is_gone(); }, on_delta,
                    [mailbox, choice](absl::StatusOr<Outcome> end) { mailbox->End(choice, std::move(end)); }});
    jobs.back().owner = owner;
    if (choice == 0) jobs.back().on_prompt = std::bind_front(&Mailbox::NotePrompt, mailbox);
  }
  scheduler_.Add(std::move(jobs));
  if (request.streams) return {.content_type = "text/event-stream", .stream = std::move(replies)};
  replies->AwaitWhole();
  if (std::optional<std::string> body = replies->TakeIfShort()) return {.body = *std::move(body)};
  return {.stream = std::move(replies)};
}

}  // namespace gemcut::service
