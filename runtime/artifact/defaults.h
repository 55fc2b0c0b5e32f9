// The system prompt, chat template and sampling settings that an artifact may store.
#pragma once

#include "runtime/artifact/manifest_generated.h"

namespace gemcut {

// What the artifact does not store is empty.
inline schema::DefaultsT DefaultsOf(const schema::Manifest& manifest) {
  schema::DefaultsT defaults;
  if (manifest.defaults() != nullptr) manifest.defaults()->UnPackTo(&defaults);
  return defaults;
}

}  // namespace gemcut
