// The fields of a request that choose its tokens, and say where it stops.
#pragma once

#include "runtime/service/field.h"
#include "runtime/service/text_model.h"

namespace gemcut::service {

// An absent field keeps the model's default. The default seed is random, and the default limit is `default_tokens`.
CompletionOptions ReadSampling(const Field& body, const TextModel& model, int64_t default_tokens);

}  // namespace gemcut::service
