#include "runtime/towers/soft_rows.h"

#include <algorithm>

#include "runtime/executor/step_checks.h"

namespace gemcut {
namespace {

std::span<const PromptSpan> SpansOf(const TokenPrompt& prompt, const PromptMedium& medium) {
  return {std::ranges::lower_bound(prompt.spans, medium.begin, {}, &PromptSpan::begin),
          std::ranges::lower_bound(prompt.spans, medium.end, {}, &PromptSpan::begin)};
}

template <typename T>
std::vector<T>& InputOf(Batch& batch, const char* name, absl::FunctionRef<std::vector<T>()> of_text) {
  if (!batch.inputs.contains(name)) batch.inputs[name] = of_text();
  return std::get<std::vector<T>>(batch.inputs[name]);
}

}  // namespace

absl::Status CheckPromptIds(const TokenPrompt& prompt, int64_t vocab_size) {
  const std::span<const int32_t> tokens = prompt.tokens;
  int64_t checked = 0;
  for (const PromptMedium& medium : prompt.media) {
    const bool is_in_order = checked <= medium.begin && medium.begin < medium.end;
    const auto spans = is_in_order ? SpansOf(prompt, medium) : std::span<const PromptSpan>();
    if (!medium.medium || spans.empty() || spans.front().begin != medium.begin || spans.back().end != medium.end) {
      return Invalid("the prompt has a medium from token ", medium.begin, " to ", medium.end,
                     "; give media in order, each from the start of a span to the end of one");
    }
    for (const PromptSpan& span : spans) {
      RETURN_IF_ERROR(CheckTokenIds(tokens.subspan(checked, span.begin - checked), vocab_size));
      checked = span.end;
    }
  }
  return CheckTokenIds(tokens.subspan(checked), vocab_size);
}

absl::Status CheckSoftTokens(const TokenPrompt& prompt, const PromptMedium& medium, const SoftTokens& soft) {
  int64_t placeholders = 0;
  for (const PromptSpan& span : SpansOf(prompt, medium)) placeholders += span.end - span.begin;
  if (soft.width > 0 && std::ssize(soft.values) == placeholders * soft.width) return absl::OkStatus();
  return absl::DataLossError(Cat("a tower gave ", std::ssize(soft.values) / std::max<int64_t>(soft.width, 1),
                                 " soft tokens for ", placeholders, " placeholders; recompile the checkpoint"));
}

void PlaceSoftTokens(const TokenPrompt& prompt, const PromptMedium& medium, const SoftTokens& soft, int64_t first_row,
                     int64_t rows, Batch& batch) {
  const int64_t first = batch.positions[first_row];
  const auto zeros = [&](const char* name, int64_t width) -> std::vector<float>& {
    return InputOf<float>(batch, name, [&] { return std::vector<float>(batch.rows() * width); });
  };
  int64_t earlier = 0;  // The soft tokens of the spans before this one.
  for (const PromptSpan& span : SpansOf(prompt, medium)) {
    for (int64_t position = std::max(span.begin, first); position < std::min(span.end, first + rows); ++position) {
      const int64_t row = first_row + position - first;
      batch.tokens[row] = soft.pad_id;
      zeros(kIsSoftInput, 1)[row] = 1;
      std::copy_n(&soft.values[(earlier + position - span.begin) * soft.width], soft.width,
                  &zeros(kSoftTokensInput, soft.width)[row * soft.width]);
      if (!span.is_unsplittable) continue;
      InputOf<int32_t>(batch, kUntilInput, [&] { return batch.positions; })[row] = static_cast<int32_t>(span.end - 1);
    }
    earlier += span.end - span.begin;
  }
}

// Each call takes one medium and the text after it, as the scheduler's steps do.
absl::Status ExtendWithMedia(Model& model, Towers& towers, const TokenPrompt& prompt, int64_t length, int64_t wanted,
                             const LogitsSink& sink) {
  RETURN_IF_ERROR(CheckPromptIds(prompt, model.vocab_size()));
  for (int64_t begin = 0, end = 0; begin < length; begin = end) {
    end = std::min(length, prompt.NextMediumAfter(begin));
    std::vector<int32_t> tokens(prompt.tokens.begin() + begin, prompt.tokens.begin() + end);
    ExtendOptions options = {.wanted = std::max<int64_t>(0, end - (length - wanted))};
    options.sink = [&](int64_t index, LogitsRow logits) { return sink(begin + index, logits); };
    SoftTokens soft;
    if (const PromptMedium* medium = prompt.MediumAt(begin)) {
      ASSIGN_OR_RETURN(soft, towers.Encode(*medium->medium));
      RETURN_IF_ERROR(CheckSoftTokens(prompt, *medium, soft));
      for (const PromptSpan& span : SpansOf(prompt, *medium)) {
        std::fill_n(&tokens[span.begin - begin], span.end - span.begin, soft.pad_id);
      }
      options.cut = [&](int64_t first, int64_t most) {
        const int64_t cut = prompt.CutAtOrBefore(most);
        return cut > first ? cut : prompt.UnsplittableAt(first)->end;
      };
      options.complete = [&, medium](Batch& batch) { PlaceSoftTokens(prompt, *medium, soft, 0, batch.rows(), batch); };
    }
    RETURN_IF_ERROR(model.Extend(tokens, options));
  }
  return absl::OkStatus();
}

}  // namespace gemcut
