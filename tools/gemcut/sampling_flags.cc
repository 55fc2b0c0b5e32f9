#include "tools/gemcut/sampling_flags.h"

#include <random>

#include "runtime/sampling/stored_sampling.h"
#include "tools/gemcut/console.h"
#include "tools/gemcut/text_input.h"

namespace gemcut::cli {
namespace {

CompletionOptions WithFlags(CompletionOptions options, const SamplingFlags& flags) {
  OverrideSampling(flags, options);
  options.sampling.seed = flags.seed ? *flags.seed : std::random_device()();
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
