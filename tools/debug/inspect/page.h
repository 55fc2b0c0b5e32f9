// The page of `gemcut inspect --html`. Its markup, styles and scripts are in page/.
#pragma once

#include <nlohmann/json.hpp>

#include "runtime/artifact/artifact.h"

namespace gemcut::inspect {

class Page {
 public:
  // `model` is a manifest's description. The page shows its first target.
  explicit Page(nlohmann::json model);

  // Takes the stages, the fusions and the generated code from a folder of --dump-ir.
  absl::Status AddDump(const std::filesystem::path& folder);

  // Adds the Metal source that the artifact stores. This stands in for AddDump when the checkpoint is not available.
  void AddSources(const Artifact& artifact);

  // `kind` is "timings" for the JSON of `gemcut profile`, or "errors" for that of `gemcut verify`.
  absl::Status AddOverlay(const std::string& kind, const std::filesystem::path& report);

  // `trace` is what the model did with a prompt, with the text of its tokens.
  void AddTrace(nlohmann::json trace) { trace_ = std::move(trace); }

  std::string Html() const;

 private:
  nlohmann::json model_, passes_, trace_, code_ = nlohmann::json::object();
};

// The graph that a --dump-ir folder starts with.
absl::StatusOr<std::filesystem::path> FirstGraphIn(const std::filesystem::path& folder);

// Reads the "fusions" from the index of a --dump-ir folder.
absl::StatusOr<nlohmann::json> ReadFusions(const std::filesystem::path& folder);

}  // namespace gemcut::inspect
