// The names of the files that describe a folder's model, for both its readers and its downloader.
#pragma once

#include <array>

namespace gemcut {

// Where ModelOpt, AutoGPTQ and early AutoAWQ describe their formats, if config.json does not.
inline constexpr const char* kModelOptConfig = "hf_quant_config.json";
inline constexpr const char* kGptqConfig = "quantize_config.json";
inline constexpr std::array kQuantizerConfigs = {kModelOptConfig, kGptqConfig, "quant_config.json"};

// How images and sound are prepared. transformers 5 saves the first, and older versions both.
inline constexpr const char* kProcessorConfig = "processor_config.json";
inline constexpr const char* kPreprocessorConfig = "preprocessor_config.json";

// Mistral's own layout.
inline constexpr const char* kMistralParams = "params.json";
inline constexpr const char* kMistralWeights = "consolidated.safetensors";
inline constexpr const char* kMistralIndex = "consolidated.safetensors.index.json";
// Each SentencePiece tokenizer, and the built-in chat template of its version. Version 2 has none.
struct MistralTokenizer {
  const char* file;
  const char* chat_template;
};
inline constexpr auto kMistralTokenizers = std::to_array<MistralTokenizer>({{"tokenizer.model.v7m1", "mistral-v7"},
                                                                            {"tokenizer.model.v7", "mistral-v7"},
                                                                            {"tokenizer.model.v3", "mistral-v3"},
                                                                            {"tokenizer.model.v2", nullptr},
                                                                            {"tokenizer.model.v1", "mistral-v1"}});

}  // namespace gemcut
