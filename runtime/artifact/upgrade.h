// Brings the manifest of an old artifact up to date, so that nothing else needs to know how it differed.
#pragma once

#include <optional>

#include "runtime/artifact/manifest_generated.h"

namespace gemcut {

// Returns a copy in which every entry point has its declarations, or nothing if all have them already.
std::optional<flatbuffers::DetachedBuffer> UpgradeManifest(const schema::Manifest& manifest);

}  // namespace gemcut
