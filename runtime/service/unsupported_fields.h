// The fields of OpenAI, llama-server and vLLM that would change an answer, and that gemcut does not honour.
#pragma once

#include "runtime/service/field.h"

namespace gemcut::service {

enum class RequestKind { kGeneration, kEmbedding, kTokenizing };

// Refuses the first of them that asks for anything.
void RefuseUnsupported(const Field& body, RequestKind kind);

}  // namespace gemcut::service
