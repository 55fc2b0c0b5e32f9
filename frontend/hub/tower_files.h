// The files that a repository's model needs only for images and audio.
#pragma once

#include <string>
#include <vector>

#include "frontend/hub/listing.h"

namespace gemcut::hub {

// The processor's settings. The towers' weights share their files with the text model's.
std::vector<std::string> FolderTowerFiles(const Listing& listing, const std::string& prefix);

// The mmproj for the GGUF file `model`, from its folder or the one above, if there is any.
std::vector<std::string> GgufTowerFiles(const Listing& listing, const std::string& model);

}  // namespace gemcut::hub
