#include "tools/quantize/text.h"

#include "runtime/executor/step_checks.h"
#include "runtime/platform/arithmetic.h"
#include "runtime/scheduler/compiled_batch_model.h"
#include "runtime/text/chat/chat_template.h"
#include "tools/quantize/openings.h"

namespace gemcut::quantize {
namespace {

constexpr int64_t kHeldOutEvery = 9;  // It shares no factor with the number of Openings.
constexpr int64_t kLeastUserTokens = 512;
constexpr int64_t kMostWriters = 32;
constexpr int64_t kMostKvBytes = int64_t{512} << 20;

int64_t SequenceCount(const TextRequest& request) {
  const int64_t count = CeilDiv(request.tokens, SequenceLength(*request.artifact->manifest().model()));
  return RoundUp(count, kHeldOutEvery - 1) / (kHeldOutEvery - 1) * kHeldOutEvery;
}

// `frame` is what the model has around every text: BOS, or an encoder's opening and closing tokens.
absl::StatusOr<std::vector<Sequence>> Windows(const TextRequest& request, const Tokenizer& tokenizer,
                                              const Sequence& frame, bool is_encoder) {
  ASSIGN_OR_RETURN(const Sequence ids, tokenizer.Encode(request.contents, {.add_bos = false}));
  if (std::ssize(ids) < kLeastUserTokens) {
    return Invalid(request.file, " has ", ids.size(), " tokens, which is too few to calibrate on; give at least ",
                   kLeastUserTokens, " and ideally ", request.tokens, ", or leave out --calibrate");
  }
  const int64_t room = std::max<int64_t>(1, SequenceLength(*request.artifact->manifest().model()) - std::ssize(frame));
  const int64_t length = std::min(room, std::ssize(ids) / kHeldOutEvery);
  std::vector<Sequence> windows(std::min(SequenceCount(request), std::ssize(ids) / length), frame);
  for (int64_t i = 0; i < std::ssize(windows); ++i) {
    const auto first = ids.begin() + i * std::ssize(ids) / std::ssize(windows);
    windows[i].insert(windows[i].end() - (is_encoder && !frame.empty() ? 1 : 0), first, first + length);
  }
  return windows;
}

absl::StatusOr<std::vector<Sequence>> EnclosedOpenings(const Tokenizer& tokenizer, int64_t length) {
  std::vector<Sequence> sequences;
  for (const Opening& opening : Openings()) {
    ASSIGN_OR_RETURN(EnclosedText text, tokenizer.EncodeEnclosed(opening.text, length));
    sequences.push_back(std::move(text.ids));
  }
  return sequences;
}

absl::StatusOr<std::vector<Sequence>> Prompts(const Tokenizer& tokenizer, int64_t count, int64_t length) {
  const ChatOptions options = {.special_tokens = tokenizer.template_variables()};
  const auto chat = ChatTemplate::Choose(tokenizer.chat_templates(), "", /*with_tools=*/false, options);
  std::vector<Sequence> prompts;
  for (int64_t i = 0; i < count; ++i) {
    const Opening& opening = Openings()[i % Openings().size()];
    Sequence& prompt = prompts.emplace_back();
    if (opening.is_request && chat.ok()) {
      const ChatMessage message = {"user", std::string(opening.text)};
      ASSIGN_OR_RETURN(const Prompt rendered, chat->Render({&message, 1}, options));
      ASSIGN_OR_RETURN(prompt, tokenizer.Encode(rendered));
    } else {
      ASSIGN_OR_RETURN(prompt, tokenizer.Encode(opening.text));
    }
    // A long default system prompt loses its middle, so that there is room to write.
    const int64_t excess = std::ssize(prompt) - std::max<int64_t>(length / 2, 1);
    if (excess > 0) prompt.erase(prompt.begin() + 1, prompt.begin() + 1 + excess);
  }
  return prompts;
}

// Each reply depends only on its seed, so the text is the same for any number of threads.
absl::StatusOr<std::vector<Sequence>> OwnText(const TextRequest& request, const Tokenizer& tokenizer,
                                              const std::shared_ptr<ThreadPool>& pool, const Progress& progress) {
  const schema::Manifest& manifest = request.artifact->manifest();
  const int64_t length = SequenceLength(*manifest.model());
  ASSIGN_OR_RETURN(std::vector<Sequence> sequences, Prompts(tokenizer, SequenceCount(request), length));
  int64_t kv_bytes = 1;
  for (const schema::Cache* cache : *manifest.targets()->Get(0)->caches()) {
    kv_bytes += CeilDiv(length, kPageTokens) * static_cast<int64_t>(cache->page_bytes());
  }
  const auto writers = static_cast<int32_t>(std::clamp<int64_t>(kMostKvBytes / kv_bytes, 1, kMostWriters));
  ASSIGN_OR_RETURN(const auto model, LoadBatchModel(request.artifact, {.pool = pool, .context_size = length}, writers,
                                                    /*pool_bytes=*/std::nullopt));
  Scheduler scheduler(*model, {.prefix_caching = PrefixCaching::kOff, .has_mask_threads = false});
  std::vector<std::string> replies(sequences.size());
  absl::Status status;
  for (size_t i = 0; i < sequences.size(); ++i) {
    CompletionOptions options = DefaultCompletionOptions(*manifest.generation(), tokenizer);
    options.sampling = {.suppressed_ids = options.sampling.suppressed_ids, .top_k = 256, .seed = i};
    options.min_tokens = length;
    options.position = StreamDecoder::Position::kContinuation;
    options.split_thoughts = false;
    Job job = {.completion = {tokenizer, {.tokens = sequences[i]}, std::move(options), length}};
    job.on_delta = [&replies, i](const Delta& delta) { replies[i] += delta.text; };
    job.on_end = [&](const absl::StatusOr<Outcome>& outcome) { status.Update(outcome.status()); };
    scheduler.Add(std::move(job));
  }
  while (status.ok() && !scheduler.is_idle()) {
    status.Update(scheduler.Step());
    const SchedulerStats& stats = scheduler.stats();
    progress("writing calibration text", stats.prompt_tokens + stats.reply_tokens, length * std::ssize(sequences));
  }
  RETURN_IF_ERROR(status);
  for (size_t i = 0; i < sequences.size(); ++i) {
    ASSIGN_OR_RETURN(const Sequence reply, tokenizer.Encode(replies[i], {.add_bos = false}));
    sequences[i].insert(sequences[i].end(), reply.begin(),
                        reply.begin() + std::min<int64_t>(std::ssize(reply), length - std::ssize(sequences[i])));
  }
  return sequences;
}

absl::StatusOr<std::vector<Sequence>> AllSequences(const TextRequest& request, const std::shared_ptr<ThreadPool>& pool,
                                                   const Progress& progress) {
  ASSIGN_OR_RETURN(const Tokenizer tokenizer, Tokenizer::Open(request.artifact->tokenizer()));
  const int64_t length = SequenceLength(*request.artifact->manifest().model());
  if (request.artifact->manifest().embedding() != nullptr) {
    if (request.file.empty()) return EnclosedOpenings(tokenizer, length);
    ASSIGN_OR_RETURN(const EnclosedText empty, tokenizer.EncodeEnclosed("", length));
    return Windows(request, tokenizer, empty.ids, /*is_encoder=*/true);
  }
  if (request.file.empty()) return OwnText(request, tokenizer, pool, progress);
  ASSIGN_OR_RETURN(const Sequence empty, tokenizer.Encode(""));
  return Windows(request, tokenizer, empty, /*is_encoder=*/false);
}

}  // namespace

int64_t SequenceLength(const schema::Model& model) { return std::min<int64_t>(256, model.context_length()); }

absl::StatusOr<Text> MakeText(const TextRequest& request, const std::shared_ptr<ThreadPool>& pool,
                              const Progress& progress) {
  ASSIGN_OR_RETURN(std::vector<Sequence> sequences, AllSequences(request, pool, progress));
  Text text;
  for (int64_t i = 0; i < std::ssize(sequences); ++i) {
    RETURN_IF_ERROR(CheckTokenIds(sequences[i], request.artifact->manifest().model()->vocab_size()));
    (i % kHeldOutEvery == kHeldOutEvery / 2 ? text.held_out : text.calibration).push_back(std::move(sequences[i]));
  }
  return text;
}

}  // namespace gemcut::quantize
