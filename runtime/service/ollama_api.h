// Ollama's API: its two routes that generate, its embeddings, and its descriptions of a model.
#pragma once

#include "runtime/service/model_facts.h"
#include "runtime/service/reply_writer.h"

namespace gemcut::service::ollama {

// Clients compare this with the release that brought a feature, such as streamed tool calls or thinking.
inline constexpr const char* kVersion = "0.12.0";

ApiCall ReadChat(const Field& body, const std::string& model_name);
ApiCall ReadGenerate(const Field& body, const std::string& model_name);
// As a body of /v1/embeddings. `input` is the field that holds the texts.
Translation ReadEmbed(const Field& body, const char* input);

enum class Route { kChat, kGenerate };
std::unique_ptr<ReplyWriter> MakeWriter(Route route, const std::string& model_name);
// The answer to a request with no prompt, which asks only that the model be loaded.
OrderedJson LoadedJson(Route route, const std::string& model_name);

inline OrderedJson ErrorBody(const ApiError& error) { return {{"error", error.message}}; }

// An entry of /api/tags and /api/ps, and the answer of /api/show.
OrderedJson ListedJson(const ModelFacts& facts);
OrderedJson ShownJson(const ModelFacts& facts);

}  // namespace gemcut::service::ollama
