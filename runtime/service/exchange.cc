#include "runtime/service/exchange.h"

namespace gemcut::service {

ApiError ErrorOf(const absl::Status& status, std::string param) {
  const bool may_pass = absl::IsCancelled(status) || absl::IsUnavailable(status) || absl::IsResourceExhausted(status);
  return {absl::IsInvalidArgument(status) ? 400
          : may_pass                      ? 503
                                          : 500,
          std::string(status.message()), std::move(param), may_pass ? "unavailable" : ""};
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

Response ErrorResponse(const ApiError& error) { return {error.status, JsonText(ErrorJson(error))}; }

}  // namespace gemcut::service
