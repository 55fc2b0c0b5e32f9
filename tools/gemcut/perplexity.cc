// gemcut perplexity: scores a text with llama-perplexity's windows, so that the figures compare.
#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "tools/gemcut/console.h"
#include "tools/gemcut/model_source.h"
#include "tools/gemcut/text_input.h"
#include "tools/gemcut/verbs.h"
#include "tools/terminal/progress_bar.h"

namespace gemcut::cli {
namespace {

// Two models take turns over this many rows, which bounds the logits kept between them.
constexpr int64_t kSliceRows = 256;

class Average {
 public:
  void Add(double value) {
    ++count_;
    sum_ += value;
    squares_ += value * value;
  }
  int64_t count() const { return count_; }
  double mean() const { return sum_ / static_cast<double>(count_); }
  double standard_error() const {
    const double variance = std::max(0.0, squares_ / static_cast<double>(count_) - mean() * mean());
    return count_ < 2 ? 0 : std::sqrt(variance / static_cast<double>(count_ - 1));
  }

 private:
  int64_t count_ = 0;
  double sum_ = 0;
  double squares_ = 0;
};

struct Scores {
  Average loss;  // -log p(next token).
  Average baseline_loss, extra_loss, divergence, agreement;
};

void LogSoftmax(std::span<float> logits) {
  const float top = std::ranges::max(logits);
  double total = 0;
  for (const float logit : logits) total += std::exp(logit - top);
  const double log_total = top + std::log(total);
  for (float& logit : logits) logit = static_cast<float>(logit - log_total);
}

// Takes log-probabilities. The divergence is KL(baseline || model).
void Compare(std::span<const float> model, std::span<const float> baseline, int32_t next, Scores& scores) {
  double divergence = 0;
  for (size_t id = 0; id < model.size(); ++id) divergence += std::exp(baseline[id]) * (baseline[id] - model[id]);
  const auto likeliest = [](std::span<const float> row) { return std::ranges::max_element(row) - row.begin(); };
  scores.baseline_loss.Add(-baseline[next]);
  scores.extra_loss.Add(baseline[next] - model[next]);
  scores.divergence.Add(divergence);
  scores.agreement.Add(likeliest(model) == likeliest(baseline) ? 1 : 0);
}

class Scorer {
 public:
  // `baseline` may be null.
  Scorer(Model& model, Model* baseline) : model_(model), baseline_(baseline) {}

  // The first half is context. Each later token but the last is scored on the one after it.
  absl::Status Score(std::span<const int32_t> window) {
    const int64_t first = std::ssize(window) / 2;
    const int64_t last = std::ssize(window) - 1;
    model_.Rewind(0);
    if (baseline_ != nullptr) baseline_->Rewind(0);
    for (int64_t start = first; start < last; start += kSliceRows) {
      const int64_t rows = std::min(kSliceRows, last - start);
      RETURN_IF_ERROR(ScoreSlice(window.first(start + rows), window.subspan(start + 1, rows)));
    }
    return absl::OkStatus();
  }

  const Scores& scores() const { return scores_; }

 private:
  using RowSink = std::function<void(int64_t row, std::span<const float> log_probabilities)>;

  // Extends `model` to `tokens`, and gives the last `rows` rows to `sink`.
  static absl::Status Predict(Model& model, std::span<const int32_t> tokens, int64_t rows, const RowSink& sink) {
    int64_t row = 0;
    const auto normalize = [&](int64_t /*index*/, LogitsRow logits) {
      LogSoftmax(logits.values);
      sink(row++, logits.values);
      return absl::OkStatus();
    };
    return model.Extend(tokens.subspan(model.tokens().size()), {.wanted = rows, .sink = normalize});
  }

  absl::Status ScoreSlice(std::span<const int32_t> tokens, std::span<const int32_t> targets) {
    const int64_t vocab_size = model_.vocab_size();
    if (baseline_ != nullptr) {
      baseline_rows_.resize(targets.size() * vocab_size);
      RETURN_IF_ERROR(Predict(*baseline_, tokens, std::ssize(targets), [&](int64_t row, std::span<const float> values) {
        std::ranges::copy(values, baseline_rows_.begin() + row * vocab_size);
      }));
    }
    return Predict(model_, tokens, std::ssize(targets), [&](int64_t row, std::span<const float> values) {
      scores_.loss.Add(-values[targets[row]]);
      if (baseline_ == nullptr) return;
      Compare(values, std::span(baseline_rows_).subspan(row * vocab_size, vocab_size), targets[row], scores_);
    });
  }

  Model& model_;
  Model* baseline_;
  std::vector<float> baseline_rows_;
  Scores scores_;
};

struct Subject {
  std::unique_ptr<Model> model;
  std::vector<int32_t> ids;
  std::optional<int32_t> bos;  // Replaces each window's first token.
};

absl::StatusOr<Subject> Prepare(const ModelOptions& options, const EngineFlags& engine, std::string_view text) {
  ASSIGN_OR_RETURN(const auto artifact, OpenForResults(Accepts::kGenerator, options, engine));
  ASSIGN_OR_RETURN(const Tokenizer tokenizer, OpenTokenizer(artifact->tokenizer(), options));
  Subject subject = {.bos = tokenizer.adds_bos() ? tokenizer.bos_id() : std::nullopt};
  ASSIGN_OR_RETURN(subject.model, Load(artifact, options, engine));
  ASSIGN_OR_RETURN(subject.ids, tokenizer.Encode(text));
  if (std::ranges::any_of(subject.ids, [&](int32_t id) { return id >= subject.model->vocab_size(); })) {
    return Invalid(options.name, " has fewer tokens than its tokenizer; use the tokenizer that it was trained with");
  }
  return subject;
}

std::string Summary(const Scores& scores, int64_t windows, int64_t window_size) {
  const auto exponential = [](const char* label, const Average& logarithm, int digits) {
    const double value = std::exp(logarithm.mean());
    return absl::StrFormat("%s: %.*f +/- %.*f\n", label, digits, value, digits, value * logarithm.standard_error());
  };
  std::string summary = exponential("perplexity", scores.loss, 4);
  if (scores.baseline_loss.count() > 0) {
    summary += exponential("baseline perplexity", scores.baseline_loss, 4);
    summary += exponential("ratio", scores.extra_loss, 6);
    summary += absl::StrFormat("mean KL divergence: %.6f +/- %.6f\ntop-1 agreement: %.2f%%\n",
                               std::max(0.0, scores.divergence.mean()), scores.divergence.standard_error(),
                               100 * scores.agreement.mean());
  }
  return Cat(summary, "scored: ", scores.loss.count(), " tokens in ", windows, " windows of ", window_size, "\n");
}

}  // namespace

absl::Status Perplexity(const PerplexityOptions& options) {
  ASSIGN_OR_RETURN(std::string text, ReadText(options.file));
  text = WithoutLastLineEnd(std::move(text));
  ASSIGN_OR_RETURN(const Subject subject, Prepare(options.model, options.engine, text));
  const int64_t size = subject.model->context_size();
  const int64_t windows = std::min(std::ssize(subject.ids) / size, options.windows.value_or(INT64_MAX));
  if (windows == 0) {
    return Invalid(options.file, " has ", subject.ids.size(), " tokens, and one window needs ", size,
                   "; use a longer text or a smaller --ctx-size");
  }
  Subject baseline;
  if (!options.against.empty()) {
    ASSIGN_OR_RETURN(baseline, Prepare({.name = options.against}, options.engine, text));
    if (baseline.ids != subject.ids || baseline.model->vocab_size() != subject.model->vocab_size()) {
      return Invalid(options.model.name, " and ", options.against,
                     " have different vocabularies; compare two forms of the same model");
    }
  }

  Scorer scorer(*subject.model, baseline.model.get());
  ProgressBar bar("scoring");
  for (int64_t i = 0; i < windows; ++i) {
    bar.Update(i, windows);
    std::vector<int32_t> window(subject.ids.begin() + i * size, subject.ids.begin() + (i + 1) * size);
    window.front() = subject.bos.value_or(window.front());
    RETURN_IF_ERROR(scorer.Score(window));
  }
  bar.Clear();
  return Print(Summary(scorer.scores(), windows, size));
}

}  // namespace gemcut::cli
