// Decides which of a repository's files a name means, and fills a snapshot with them.
#pragma once

#include "frontend/hub/download.h"

namespace gemcut::hub {

// A model whose files are all in one snapshot.
struct Model {
  std::string commit;
  std::filesystem::path path;
  std::vector<std::string> files;
  bool lacks_towers = false;  // Their files are not cached, and the rest still runs on text.
};

absl::StatusOr<Model> Gather(ModelName name, const Snapshot& snapshot);

}  // namespace gemcut::hub
