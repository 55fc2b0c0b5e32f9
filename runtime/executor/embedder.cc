#include "runtime/executor/embedder.h"

#include <algorithm>
#include <cmath>

#include "runtime/executor/step_checks.h"

namespace gemcut {
namespace {

constexpr int32_t kMostTextsInStep = 64;

}  // namespace

std::optional<std::string> PromptNamed(const schema::Embedding& embedding, const std::string& name) {
  for (const schema::Prompt* prompt : *embedding.prompts()) {
    if (prompt->name()->str() == name) return prompt->text()->str();
  }
  return std::nullopt;
}

void Normalize(std::span<float> vector) {
  double squares = 0;
  for (const double x : vector) squares += x * x;
  if (squares == 0) return;
  for (float& x : vector) x = static_cast<float>(x / std::sqrt(squares));
}

absl::StatusOr<StepOptions> EncoderOptions(const EngineOptions& options, const schema::Model& model) {
  ASSIGN_OR_RETURN(StepOptions sizes, WithDefaults(options, model, kMostTextsInStep));
  sizes.most_tokens = std::max(std::exchange(sizes.chunk, 0), sizes.context_size);
  return sizes;
}

absl::StatusOr<Embedder> Embedder::Load(std::shared_ptr<const Artifact> artifact, const EngineOptions& options) {
  const schema::Manifest& manifest = artifact->manifest();
  if (manifest.embedding() == nullptr) return Invalid(artifact->path(), " gives no embeddings; use an encoder");
  Embedder embedder;
  embedder.size_ = manifest.embedding()->size();
  embedder.is_normalized_ = manifest.embedding()->normalized();
  embedder.score_ = manifest.embedding()->score();
  embedder.vocab_size_ = manifest.model()->vocab_size();
  embedder.chunk_ = options.chunk;
  ASSIGN_OR_RETURN(const StepOptions sizes, EncoderOptions(options, *manifest.model()));
  ASSIGN_OR_RETURN(embedder.executor_, Executor::Create(std::move(artifact), sizes));
  ASSIGN_OR_RETURN(embedder.entry_, embedder.executor_->FindEntry(EntryKind::Embed));
  return embedder;
}

absl::Status Embedder::Check(const Text& text) const {
  if (text.empty()) return Invalid("a text of no tokens has no embedding; leave it out");
  if (std::ssize(text) > context_size()) {
    return Invalid("the text has ", text.size(), " tokens, and the limit is ", context_size(), "; shorten it");
  }
  return CheckTokenIds(text, vocab_size_);
}

// Batches the first text, and as many of the next as fit beside it.
Batch Embedder::Pack(std::span<const Text> texts) const {
  Batch batch;
  std::vector<int32_t> types;
  int64_t longest = 0;
  for (int32_t sequence = 0; sequence < std::min<int64_t>(std::ssize(texts), kMostTextsInStep); ++sequence) {
    const Text& text = texts[sequence];
    const int64_t rows = batch.rows() + std::ssize(text);
    longest = std::max<int64_t>(longest, std::ssize(text));
    const bool fits = rows <= chunk_ && executor_->Fits(*entry_, rows, sequence + 1, longest);
    if (sequence > 0 && !fits) break;
    // The token that closes a pair also closes its query, and no text can spell it.
    const int64_t end_of_query = std::ranges::find(text, text.back()) - text.begin();
    for (int32_t position = 0; position < std::ssize(text); ++position) {
      types.push_back(position > end_of_query ? 1 : 0);
      batch.tokens.push_back(text[position]);
      batch.positions.push_back(position);
      batch.sequences.push_back(sequence);
    }
    batch.wanted.push_back(static_cast<int32_t>(rows - 1));
  }
  if (is_reranker()) batch.inputs[kTokenTypesInput] = std::move(types);
  return batch;
}

absl::Status Embedder::Embed(std::span<const Text> texts, const Sink& sink) {
  for (int64_t done = 0; done < std::ssize(texts);) {
    ASSIGN_OR_RETURN(done, Step(texts, done, sink));
  }
  return absl::OkStatus();
}

absl::StatusOr<int64_t> Embedder::Step(std::span<const Text> texts, int64_t first, const Sink& sink) {
  const Batch batch = Pack(texts.subspan(first));
  const int64_t count = std::ssize(batch.wanted);
  const absl::StatusOr<float*> result = executor_->Run(*entry_, batch);
  for (int64_t sequence = 0; sequence < count; ++sequence) executor_->cache().Trim(sequence, 0, 0);
  RETURN_IF_ERROR(result.status());
  float* vectors = *result;
  RETURN_IF_ERROR(CheckFinite(std::span(vectors, count * size_), "embeddings"));
  if (score_ == schema::Score::Sigmoid) {
    for (float& logit : std::span(vectors, count)) logit = 1 / (1 + std::exp(-logit));
  }
  for (int64_t i = 0; i < count; ++i) RETURN_IF_ERROR(sink(first + i, std::span(vectors + i * size_, size_)));
  return first + count;
}

std::span<float> Embedder::Shorten(std::span<float> vector, int64_t size) const {
  vector = vector.first(size);
  if (is_normalized_ && size != size_) Normalize(vector);
  return vector;
}

}  // namespace gemcut
