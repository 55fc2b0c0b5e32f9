// The state behind a gemcut_medium handle, and how a chat's messages get such media.
#pragma once

#include "runtime/capi/boundary.h"
#include "runtime/service/media_parts.h"

struct gemcut_medium {
  std::shared_ptr<const gemcut::Medium> medium;
};

namespace gemcut::capi {

// Adds a part for each attachment to `body`'s messages, and gives the media that those parts name.
absl::StatusOr<MediaList> Attach(std::span<const gemcut_attachment> attachments, OrderedJson& body);

}  // namespace gemcut::capi
