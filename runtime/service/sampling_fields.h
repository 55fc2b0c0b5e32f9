// The fields of a request that choose its tokens, and say where it stops.
#pragma once

#include "runtime/service/field.h"
#include "runtime/service/text_model.h"

namespace gemcut::service {

// What is not given stays as in the model's defaults, but for the seed, which is random, and the token limit.
CompletionOptions ReadSampling(const Field& body, const TextModel& model, int64_t default_tokens);

}  // namespace gemcut::service
