// The folder in which drivers' compiled shaders are kept between runs.
#pragma once

#include <filesystem>

#include "runtime/platform/file.h"

namespace gemcut {

// `driver` is any text that is the same for drivers that can read each other's files.
std::filesystem::path PipelineFile(const std::filesystem::path& folder, const std::string& driver, Bytes shader_code);

void RemoveOldPipelineFiles(const std::filesystem::path& folder);

}  // namespace gemcut
