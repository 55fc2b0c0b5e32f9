#include "tools/gemcut/sampling_flags.h"

#include <random>

#include "tools/gemcut/console.h"
#include "tools/gemcut/text_input.h"

namespace gemcut::cli {
namespace {

CompletionOptions WithFlags(CompletionOptions options, const SamplingFlags& flags) {
  const auto apply = [](const auto& flag, auto& setting) { setting = flag.value_or(setting); };
  apply(flags.temperature, options.sampling.temperature);
  apply(flags.top_k, options.sampling.top_k);
  apply(flags.top_p, options.sampling.top_p);
  apply(flags.min_p, options.sampling.min_p);
  apply(flags.repeat_penalty, options.sampling.repeat_penalty);
  apply(flags.repeat_window, options.sampling.repeat_window);
  apply(flags.presence_penalty, options.sampling.presence_penalty);
  apply(flags.frequency_penalty, options.sampling.frequency_penalty);
  apply(flags.max_tokens, options.max_tokens);
  options.sampling.seed = flags.seed ? *flags.seed : std::random_device()();
  options.stop_strings = flags.stop_strings;
  return options;
}

}  // namespace

absl::Status CheckSamplingFlags(const SamplingFlags& flags) {
  absl::Status status = CheckSampling(WithFlags({}, flags).sampling);
  for (const std::string& stop : flags.stop_strings) status.Update(DecodeText(stop, "a stop string").status());
  return status.ok() ? status : UsageError(status.message());
}

absl::StatusOr<CompletionOptions> WithSamplingFlags(CompletionOptions options, const SamplingFlags& flags,
                                                    const std::string& model_name) {
  options = WithFlags(std::move(options), flags);
  const absl::Status status = CheckSampling(options.sampling);
  if (status.ok()) return options;
  return Invalid("in the sampling settings of ", model_name, ", ", status.message(), " with its flag");
}

}  // namespace gemcut::cli
