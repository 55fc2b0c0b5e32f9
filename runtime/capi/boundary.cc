#include "runtime/capi/boundary.h"

#include "runtime/executor/step_checks.h"
#include "runtime/platform/options.h"

struct gemcut_error {
  gemcut_code code;
  std::string message;
};

namespace gemcut::capi {
namespace {

// It is never freed, since there may be no memory to make another.
gemcut_error out_of_memory = {GEMCUT_NO_MEMORY, "out of memory; free some, or use a smaller context"};

// A code that nothing else in the runtime uses.
constexpr absl::StatusCode kWrongSize = absl::StatusCode::kAborted;

gemcut_code CodeOf(const absl::Status& status) {
  switch (status.code()) {
    case absl::StatusCode::kInvalidArgument:
      return GEMCUT_INVALID;
    case kWrongSize:
      return GEMCUT_WRONG_SIZE;
    case absl::StatusCode::kNotFound:
      return GEMCUT_NOT_FOUND;
    case absl::StatusCode::kResourceExhausted:
      return GEMCUT_NO_MEMORY;
    case absl::StatusCode::kCancelled:
      return GEMCUT_CANCELLED;
    case absl::StatusCode::kUnavailable:
      return GEMCUT_UNAVAILABLE;
    case kNotFinite:
      return GEMCUT_NOT_FINITE;
    default:
      return GEMCUT_FAILED;
  }
}

gemcut_error* Attempt(const Watch& watch, absl::FunctionRef<absl::Status()> work) {
  const auto cancelled = [] { return new gemcut_error{GEMCUT_CANCELLED, "the call was cancelled; use a new watch"}; };
  const auto error = [&](gemcut_code code, std::string message) {
    return watch.is_cancelled() ? cancelled() : new gemcut_error{code, std::move(message)};
  };
  if (watch.is_cancelled()) return cancelled();
  try {
    const Watching watching(watch);
    const absl::Status status = work();
    return status.ok() ? nullptr : error(CodeOf(status), std::string(status.message()));
  } catch (const std::exception& exception) {
    const absl::Status status = StatusOfException(exception);
    return error(CodeOf(status), std::string(status.message()));
  } catch (...) {
    return error(GEMCUT_FAILED, "the call ended with an unknown exception; let none leave a callback");
  }
}

}  // namespace

gemcut_error* Guarded(const Watch& watch, absl::FunctionRef<absl::Status()> work) noexcept {
  ThrowOnBugs();
  try {
    return Attempt(watch, work);
  } catch (const std::bad_alloc&) {
    return &out_of_memory;
  }
}

gemcut_error* Guarded(const gemcut_watch* watch, absl::FunctionRef<absl::Status()> work) noexcept {
  const Watch none;
  return Guarded(watch == nullptr ? none : watch->watch, work);
}

absl::Status WrongSize(std::string_view name, size_t given, size_t needed) {
  return {kWrongSize, Cat("`", name, "` has room for ", given, " values, and the call has ", needed, "; resize it")};
}

}  // namespace gemcut::capi

namespace capi = gemcut::capi;

const char* gemcut_version() { return GEMCUT_VERSION; }

gemcut_code gemcut_error_code(const gemcut_error* error) { return error == nullptr ? GEMCUT_OK : error->code; }

const char* gemcut_error_message(const gemcut_error* error) { return error == nullptr ? "" : error->message.c_str(); }

void gemcut_error_free(gemcut_error* error) {
  if (error != &capi::out_of_memory) delete error;
}

void gemcut_use_go_names() { gemcut::SetFrontEnd(gemcut::FrontEnd::kGo); }

gemcut_error* gemcut_watch_new(gemcut_progress_callback progress, void* user, gemcut_watch** watch) {
  return capi::Guarded(nullptr, [&] {
    RETURN_IF_ERROR(capi::Given(watch, "watch"));
    *watch = new gemcut_watch{{std::make_shared<std::atomic<bool>>(), progress, user}};
    return absl::OkStatus();
  });
}

void gemcut_watch_cancel(gemcut_watch* watch) {
  if (watch != nullptr) *watch->watch.cancelled = true;
}

void gemcut_watch_free(gemcut_watch* watch) { delete watch; }
