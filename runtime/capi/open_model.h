// What stands behind a model's handle.
#pragma once

#include "runtime/capi/boundary.h"
#include "runtime/service/service.h"

namespace gemcut::capi {

// Its sessions, replies and responses share it.
struct OpenModel {
  std::shared_ptr<const Artifact> artifact;
  EngineOptions engine;  // Without a pool: the service and each session start their own.
  int threads;
  int64_t context_size = 0;
  // Each is there, or says why not.
  absl::StatusOr<Tokenizer> tokenizer = absl::UnknownError("");
  absl::StatusOr<std::unique_ptr<service::Service>> service = absl::UnknownError("");

  absl::StatusOr<EngineOptions> StartEngine() const;
};

}  // namespace gemcut::capi

struct gemcut_model {
  std::shared_ptr<const gemcut::capi::OpenModel> open;
};
