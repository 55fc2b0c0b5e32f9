// Jinja versions of Mistral's chat formats, which Mistral defines in code and checkpoints only name.
#pragma once

#include <optional>
#include <string>

#include "runtime/text/chat/values.h"

namespace gemcut::chat {

// The Jinja source of the template of that name, such as "mistral-v7-tekken".
std::optional<std::string> BuiltInSource(std::string_view name);

// Returns the names, separated by commas, for an error message.
std::string BuiltInNames();

// Adds the function that those sources call.
void AddBuiltInFunctions(Dict& variables);

}  // namespace gemcut::chat
