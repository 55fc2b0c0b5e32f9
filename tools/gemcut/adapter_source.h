// Turns --lora, or a MODEL that is an adapter's folder, into an adapter for a compiled model.
#pragma once

#include <filesystem>

#include "runtime/artifact/adapter.h"
#include "runtime/artifact/artifact.h"
#include "tools/gemcut/verbs.h"

namespace gemcut::cli {

// The adapter for every row: that of --lora, or MODEL itself. Empty for none.
std::string OwnAdapterName(const ModelOptions& options);

// If `path`, which `options` name, is an adapter's folder, this locates its base. Otherwise it returns `path`.
absl::StatusOr<std::filesystem::path> LocateBase(
    const std::filesystem::path& path, const ModelOptions& options,
    const std::function<absl::StatusOr<std::filesystem::path>(const ModelOptions&)>& locate);

// Refuses what is wrong with the adapters that flags name, before their model is downloaded.
absl::Status CheckAdapterFlags(const ModelOptions& options);

// Returns the options with `lora` as a path and, unless it is to be stored, with `lora_rank` high enough for every
// adapter. MODEL must have been located.
absl::StatusOr<ModelOptions> WithAdaptersLocated(ModelOptions options);

// `name` is a path or a repository.
absl::StatusOr<std::shared_ptr<const Adapter>> ReadAdapterFor(const Artifact& artifact, const std::string& name);

// The adapter for every row, or null.
absl::StatusOr<std::shared_ptr<const Adapter>> ReadOwnAdapter(const Artifact& artifact, const ModelOptions& options);

// The names of all the adapters, and checksums of their files.
absl::StatusOr<std::string> IdentityOfAdapters(const ModelOptions& options);

}  // namespace gemcut::cli
