// What a checkpoint's token embeddings decide about its config.
#pragma once

#include "frontend/checkpoint/checkpoint.h"

namespace gemcut {

// Sets vocab_size and tied_head. A head that is stored is used, whatever the config says about tying.
absl::Status FindEmbeddings(bool may_tie, Checkpoint& checkpoint);

}  // namespace gemcut
