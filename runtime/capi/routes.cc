// The C API: the server's routes.
#include "runtime/capi/open_model.h"

struct gemcut_response {
  std::shared_ptr<const gemcut::capi::OpenModel> open;
  gemcut::Watch watch;
  gemcut::service::Response response;
  gemcut::service::QueueLimit::Place place = {};
  std::string piece = {};  // What gemcut_response_read last gave.
};

namespace gemcut::capi {
namespace {

// Unlike a chat, a request is refused when the queue is full, since a web server must be able to turn clients away.
absl::StatusOr<gemcut_response> Respond(const gemcut_model* model, service::Request request, Watch watch) {
  ASSIGN_OR_RETURN(service::Service * service, ServiceOf(model));
  service::QueueLimit::Place place;
  const std::optional<service::ApiError> full = service::CatchRefusal([&] {
    if (request.method == "POST") place = model->open->responses->Enter();
  });
  service::Response response = full ? service->Refuse(request.path, *full) : service->Handle(std::move(request));
  RETURN_IF_ERROR(CheckInterrupt());
  if (!response.stream) place.reset();
  return gemcut_response{model->open, std::move(watch), std::move(response), std::move(place)};
}

// Leaves `piece` empty at the end of the response.
absl::Status ReadPiece(gemcut_response& from) {
  from.piece = std::exchange(from.response.body, {});
  while (from.piece.empty() && from.response.stream) {
    std::optional<std::string> next = from.response.stream->Next();
    RETURN_IF_ERROR(CheckInterrupt());
    if (!next) {
      from.place.reset();
      break;
    }
    if (*next != service::kKeepAlive) from.piece = *std::move(next);
  }
  return absl::OkStatus();
}

}  // namespace

extern "C" {

gemcut_error* gemcut_respond(gemcut_model* model, const char* method, const char* path, const char* body, size_t size,
                             gemcut_watch* watch, gemcut_response** response) {
  return gemcut_respond_to(model, "", method, path, body, size, watch, response);
}

gemcut_error* gemcut_respond_to(gemcut_model* model, const char* tenant, const char* method, const char* path,
                                const char* body, size_t size, gemcut_watch* watch, gemcut_response** response) {
  return Guarded(watch, [&] {
    RETURN_IF_ERROR(Given(tenant, "tenant"));
    RETURN_IF_ERROR(Given(method, "method"));
    RETURN_IF_ERROR(Given(path, "path"));
    RETURN_IF_ERROR(Given(body, "body", size));
    RETURN_IF_ERROR(Given(response, "response"));
    service::Request request = {method, path, std::string(std::string_view(body, size)), ClientWith(WatchOf(watch))};
    request.client.tenant = tenant;
    ASSIGN_OR_RETURN(gemcut_response answer, Respond(model, std::move(request), WatchOf(watch)));
    *response = new gemcut_response(std::move(answer));
    return absl::OkStatus();
  });
}

int32_t gemcut_response_status(const gemcut_response* response) {
  return response == nullptr ? 0 : response->response.status;
}

const char* gemcut_response_content_type(const gemcut_response* response) {
  return response == nullptr ? "" : response->response.content_type.c_str();
}

gemcut_error* gemcut_response_read(gemcut_response* response, const char** bytes, size_t* size) {
  return Guarded(response == nullptr ? Watch() : response->watch, [&] {
    RETURN_IF_ERROR(Usable(response, "response"));
    RETURN_IF_ERROR(Given(bytes, "bytes"));
    RETURN_IF_ERROR(Given(size, "size"));
    RETURN_IF_ERROR(ReadPiece(*response));
    *bytes = response->piece.c_str();
    *size = response->piece.size();
    return absl::OkStatus();
  });
}

void gemcut_response_free(gemcut_response* response) { Free(response); }

}  // extern "C"
}  // namespace gemcut::capi
