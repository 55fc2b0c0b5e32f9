#include "frontend/checkpoint/generation.h"

#include <algorithm>

#include "frontend/checkpoint/limits.h"

namespace gemcut {
namespace {

// Keeps `ids` sorted and without repeats.
void AddIds(const std::vector<int64_t>& more, int64_t vocab_size, std::vector<int32_t>& ids) {
  std::ranges::copy_if(more, std::back_inserter(ids), [=](int64_t id) { return id >= 0 && id < vocab_size; });
  std::ranges::sort(ids);
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
}

GenerationConfig ReadSampling(const Settings& settings, std::string_view temperature, std::string_view penalty) {
  GenerationConfig config = {
      .temperature = settings.Number(temperature, 0, 100),
      .top_p = settings.Number("top_p", 0, 1),
      .min_p = settings.Number("min_p", 0, 1),
      .repeat_penalty = settings.Number(penalty, 0.01, 100),
      .top_k = settings.Integer("top_k", -1, kMaxVocabulary),
  };
  if (config.top_k == -1) config.top_k = 0;  // Both mean no limit.
  return config;
}

}  // namespace

absl::StatusOr<GenerationConfig> ReadHfGeneration(const std::filesystem::path& path,
                                                  const std::vector<int64_t>& stop_ids, int64_t vocab_size) {
  ASSIGN_OR_RETURN(const Settings file, Settings::FromOptionalJsonFile(path));
  GenerationConfig config = ReadSampling(file, "temperature", "repetition_penalty");
  if (config.repeat_penalty.value_or(1) != 1) config.repeat_window = -1;  // As transformers applies it.
  if (file.Flag("do_sample") == false) config.temperature = 0;
  if (file.Flag("do_sample") == true) {  // Then the file leaves out whatever equals transformers' default.
    config.temperature = config.temperature.value_or(1);
    config.top_p = config.top_p.value_or(1);
    config.top_k = config.top_k.value_or(50);
  }
  AddIds(file.Integers("eos_token_id"), vocab_size, config.stop_ids);
  AddIds(stop_ids, vocab_size, config.stop_ids);
  AddIds(file.Integers("suppress_tokens"), vocab_size, config.suppressed_ids);
  RETURN_IF_ERROR(file.status());
  return config;
}

absl::StatusOr<GenerationConfig> ReadGgufGeneration(const Settings& metadata, const std::vector<int64_t>& stop_ids,
                                                    int64_t vocab_size) {
  GenerationConfig config = ReadSampling(metadata.Under("general.sampling"), "temp", "penalty_repeat");
  config.repeat_window = metadata.Integer("general.sampling.penalty_last_n", -1, kMaxContext);
  const Settings tokenizer = metadata.Under("tokenizer.ggml");
  for (const std::string_view key : {"eos_token_id", "eos_token_ids", "eot_token_id", "eom_token_id"}) {
    AddIds(tokenizer.Integers(key), vocab_size, config.stop_ids);
  }
  AddIds(stop_ids, vocab_size, config.stop_ids);
  AddIds(tokenizer.Integers("suppress_tokens"), vocab_size, config.suppressed_ids);
  RETURN_IF_ERROR(metadata.status());
  return config;
}

}  // namespace gemcut
