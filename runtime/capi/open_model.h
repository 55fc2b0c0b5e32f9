// The state behind a gemcut_model handle.
#pragma once

#include "runtime/capi/boundary.h"
#include "runtime/platform/system.h"
#include "runtime/service/service.h"

namespace gemcut::capi {

// Shared by a model's handle and its sessions, replies and responses.
struct OpenModel {
  std::shared_ptr<const Artifact> artifact;
  EngineOptions engine;  // It has no thread pool: the service and each session start their own.
  int threads;
  int64_t context_size = 0;
  int64_t process = ProcessId();
  std::unique_ptr<service::QueueLimit> responses = {};  // Limits gemcut_respond, but not gemcut_chat.
  // An error here says why the model lacks it.
  absl::StatusOr<Tokenizer> tokenizer = absl::UnknownError("");
  absl::StatusOr<std::unique_ptr<service::Service>> service = absl::UnknownError("");

  absl::StatusOr<EngineOptions> StartEngine() const;
};

// A forked child has none of a model's threads, and its locks may be held for ever.
template <typename Handle>
absl::Status Usable(const Handle* handle, std::string_view name) {
  RETURN_IF_ERROR(Given(handle, name));
  if (handle->open->process == ProcessId()) return absl::OkStatus();
  return Invalid("the ", name, " was opened before a fork; open a model in this process");
}

template <typename Handle>
void Free(const Handle* handle) {
  if (handle != nullptr && handle->open->process == ProcessId()) delete handle;
}

// A thread that waits for a reply notices its watch within this time.
inline constexpr std::chrono::milliseconds kPollInterval(25);

inline service::Client ClientWith(const Watch& watch) {
  return {.is_gone = [watch] { return watch.is_cancelled(); }, .poll_interval = kPollInterval};
}

absl::StatusOr<service::Service*> ServiceOf(const gemcut_model* model);

}  // namespace gemcut::capi

struct gemcut_model {
  std::shared_ptr<const gemcut::capi::OpenModel> open;
};
