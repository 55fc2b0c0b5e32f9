#include "runtime/service/exchange.h"

#include "runtime/executor/step_checks.h"

namespace gemcut::service {

absl::Status OutOfMemory() {
  return absl::ResourceExhaustedError("the server is out of memory; try again soon, or ask for less");
}

ApiError ErrorOf(const absl::Status& status, std::string param) {
  const std::string message(status.message());
  if (absl::IsCancelled(status) || absl::IsUnavailable(status) || absl::IsResourceExhausted(status)) {
    return {503, message, std::move(param), "unavailable"};
  }
  return {absl::IsInvalidArgument(status) ? 400 : 500, message, std::move(param), "", IsNotFinite(status)};
}

absl::Status StatusOf(const ApiError& error) {
  if (error.is_not_finite) return {kNotFinite, error.message};
  if (error.status == 503) return absl::UnavailableError(error.message);
  return error.status < 500 ? Invalid(error.message) : absl::UnknownError(error.message);
}

std::optional<ApiError> CatchRefusal(absl::FunctionRef<void()> work) try {
  work();
  return std::nullopt;
} catch (const ApiError& error) {
  return error;
}

OrderedJson ErrorJson(const ApiError& error) {
  const auto or_null = [](const std::string& text) { return text.empty() ? OrderedJson() : OrderedJson(text); };
  const char* type = error.status >= 500   ? "server_error"
                     : error.status == 429 ? "rate_limit_error"
                     : error.status == 401 ? "authentication_error"
                                           : "invalid_request_error";
  return {
      {"error",
       {{"message", error.message}, {"type", type}, {"param", or_null(error.param)}, {"code", or_null(error.code)}}}};
}

// Other messages may quote the request, and so may a path beyond its first name.
void RecordFailure(const ApiError& error, RequestRecord* record) {
  if (record == nullptr) return;
  if (error.is_not_finite || error.status == 413 || error.status == 503) {
    record->cause = error.message.substr(0, error.message.find("; "));
  } else if (!error.code.empty()) {
    record->cause = error.code;
  } else if (error.status >= 500) {
    record->cause = "an internal error";
  } else {
    record->cause = Cat("invalid ", error.param.empty() ? "request" : error.param.substr(0, error.param.find('.')));
  }
}

}  // namespace gemcut::service
