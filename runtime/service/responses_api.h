// OpenAI's Responses API, as its clients and Codex use it. Nothing is stored, so a request has its whole history.
#pragma once

#include "runtime/service/reply_writer.h"

namespace gemcut::service::responses {

// A template knows only plain functions. A tool in a namespace gets a longer name, and a custom tool one argument.
struct ToolOrigin {
  std::string name, name_space;
  bool is_custom;
};
using ToolOrigins = std::map<std::string, ToolOrigin>;  // By the name that the model sees.
inline constexpr const char* kCustomArgument = "input";

ApiCall Read(const Field& body, const std::string& model_name);

// `settings` are the members that a response repeats from its request.
std::unique_ptr<ReplyWriter> MakeWriter(OrderedJson settings, ToolOrigins tools);

}  // namespace gemcut::service::responses
