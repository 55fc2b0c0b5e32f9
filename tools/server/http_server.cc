#include "tools/server/http_server.h"

#include <microhttpd.h>

#include <algorithm>
#include <atomic>
#include <cstring>

#include "runtime/platform/resources.h"
#include "runtime/platform/stopwatch.h"
#include "runtime/platform/system.h"
#include "runtime/platform/threads.h"
#include "tools/server/chat_page.h"
#include "tools/server/request_log.h"

namespace gemcut::server {
namespace {

using service::ApiError;
using service::Response;
using Headers = std::vector<std::pair<const char*, std::string>>;

constexpr int kMostConnections = 1000;
constexpr size_t kMostBufferedBytes = 32 * kMostBodyBytes;  // Of the bodies of all open requests.
constexpr size_t kMostBufferedBytesWithMedia = 3 * kMostBufferedBytes;
constexpr size_t kStackBytes = size_t{8} << 20;  // A template recurses, and a Mac's default is small.
constexpr size_t kStreamBlockBytes = size_t{16} << 10;
constexpr std::chrono::seconds kLongestLinger(60);
constexpr int64_t kMostDiscardedBytes = int64_t{4} << 30;

std::string Header(MHD_Connection* connection, const char* name) {
  const char* value = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
  return value == nullptr ? "" : value;
}

int SocketOf(MHD_Connection* connection) {
  return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

// Suspends a connection's idle timeout while the client waits for the server.
class IdleTimeoutPause {
 public:
  IdleTimeoutPause(MHD_Connection* connection, unsigned idle_seconds)
      : connection_(connection), idle_seconds_(idle_seconds) {
    MHD_set_connection_option(connection_, MHD_CONNECTION_OPTION_TIMEOUT, 0U);
  }
  IdleTimeoutPause(const IdleTimeoutPause&) = delete;
  ~IdleTimeoutPause() { MHD_set_connection_option(connection_, MHD_CONNECTION_OPTION_TIMEOUT, idle_seconds_); }

 private:
  MHD_Connection* connection_;
  unsigned idle_seconds_;
};

struct OpenRequest {
  MHD_Connection* connection;
  unsigned idle_seconds;
  Head head;
  Stopwatch stopwatch = {};
  int status = 0;
  service::RequestRecord record = {};
  bool takes_media = false;
  std::string body = {};
  size_t counted_bytes = 0;
  std::optional<ApiError> refusal = {};
  std::unique_ptr<service::Stream> stream = {};
  std::string unsent = {};

  size_t most_body_bytes() const { return takes_media ? kMostBodyBytesWithMedia : kMostBodyBytes; }
};

// No exception may pass through libmicrohttpd, so each of its callbacks catches all.
ssize_t ReadStream(void* context, uint64_t /*position*/, char* buffer, size_t room) try {
  OpenRequest& request = *static_cast<OpenRequest*>(context);
  if (request.unsent.empty()) {
    const IdleTimeoutPause pause(request.connection, request.idle_seconds);
    std::optional<std::string> next = request.stream->Next();
    if (!next) return MHD_CONTENT_READER_END_OF_STREAM;
    request.unsent = *std::move(next);
  }
  const size_t bytes = request.unsent.copy(buffer, room);
  request.unsent.erase(0, bytes);
  return static_cast<ssize_t>(bytes);
} catch (...) {
  return MHD_CONTENT_READER_END_WITH_ERROR;
}

class Daemon : public HttpServer {
 public:
  Daemon(service::Service& service, HttpOptions options)
      : service_(service),
        options_(std::move(options)),
        most_buffered_bytes_(service.TakesMedia("/chat/completions") ? kMostBufferedBytesWithMedia
                                                                     : kMostBufferedBytes) {}

  ~Daemon() override {
    if (daemon_ == nullptr) return;
    MHD_quiesce_daemon(daemon_);  // Otherwise stopping would close the listening socket, which the caller owns.
    MHD_stop_daemon(daemon_);
  }

  bool Listen(const ListeningSocket& socket) {
    constexpr unsigned kFlags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC;
    AllowOpenFiles(2 * kMostConnections);
    // Under a limit on address space, the connections' stacks must leave some for the model's steps.
    const int64_t room = AddressSpaceLeft();
    const auto connections = static_cast<unsigned>(std::clamp<int64_t>(room / 2 / kStackBytes, 2, kMostConnections));
    if (room != kNoMemoryLimit) ShareHeapArenas();
    const MHD_socket listener = socket.descriptor();
    daemon_ = MHD_start_daemon(kFlags, 0, nullptr, nullptr, OnRequest, this,                   //
                               MHD_OPTION_LISTEN_SOCKET, listener,                             //
                               MHD_OPTION_CONNECTION_LIMIT, connections,                       //
                               MHD_OPTION_CONNECTION_TIMEOUT, idle_seconds(),                  //
                               MHD_OPTION_THREAD_STACK_SIZE, StackSizeToRequest(kStackBytes),  //
                               MHD_OPTION_NOTIFY_COMPLETED, OnCompleted, this, MHD_OPTION_END);
    return daemon_ != nullptr;
  }

  void Drain() override { is_draining_ = true; }
  int64_t open_requests() const override { return open_requests_; }

 private:
  unsigned idle_seconds() const { return options_.idle_seconds; }

  // Called for the headers, for each part of the body, and once more at its end.
  static MHD_Result OnRequest(void* self, MHD_Connection* connection, const char* path, const char* method,
                              const char* /*version*/, const char* part, size_t* part_bytes, void** context) try {
    Daemon& daemon = *static_cast<Daemon*>(self);
    const bool is_first = *context == nullptr;
    if (is_first) *context = daemon.Open(connection, method, path);
    OpenRequest& request = *static_cast<OpenRequest*>(*context);
    try {
      if (is_first) return daemon.Begin(request);
      if (*part_bytes == 0) return daemon.Send(request, daemon.Respond(request));
      return daemon.Receive(request, {part, std::exchange(*part_bytes, 0)});
    } catch (const std::exception& exception) {
      return daemon.RefuseAndClose(request, service::ErrorOf(StatusOfException(exception)));
    }
  } catch (...) {
    return MHD_NO;
  }

  static void OnCompleted(void* self, MHD_Connection* /*connection*/, void** context, MHD_RequestTerminationCode why) {
    Daemon& daemon = *static_cast<Daemon*>(self);
    std::unique_ptr<OpenRequest> request(static_cast<OpenRequest*>(std::exchange(*context, nullptr)));
    if (!request) return;
    daemon.buffered_bytes_ -= request->counted_bytes;
    daemon.Log(*request, why);
    request.reset();
    --daemon.open_requests_;
  }

  void Log(OpenRequest& request, MHD_RequestTerminationCode why) const try {
    if (why != MHD_REQUEST_TERMINATED_COMPLETED_OK && request.record.cause.empty() && !request.record.usage)
      request.record.cause =
          why == MHD_REQUEST_TERMINATED_TIMEOUT_REACHED ? "the client was idle" : "the connection ended";
    if (options_.log) options_.log(LogLine(request.head, request.status, request.record, request.stopwatch.seconds()));
  } catch (const std::bad_alloc&) {
    return;  // The line is lost.
  }

  OpenRequest* Open(MHD_Connection* connection, const char* method, const char* path) {
    auto* request = new OpenRequest{connection,
                                    idle_seconds(),
                                    {method, path, Header(connection, "Host"), Header(connection, "Origin"),
                                     Header(connection, "Authorization"), Header(connection, "X-Api-Key"),
                                     Header(connection, "Content-Length"), Header(connection, "Transfer-Encoding")}};
    ++open_requests_;
    return request;
  }

  MHD_Result Begin(OpenRequest& request) {
    request.takes_media = service_.TakesMedia(request.head.path);
    request.refusal = RefusalOf(request.head, options_.guard, request.most_body_bytes());
    if (is_draining_) request.refusal = ApiError{503, "the server is stopping; try again once it has restarted"};
    return request.refusal && request.head.has_body() ? RefuseAndClose(request, *request.refusal) : MHD_YES;
  }

  MHD_Result Receive(OpenRequest& request, std::string_view part) {
    const size_t bytes = request.body.size() + part.size();
    if (bytes > request.most_body_bytes()) return RefuseAndClose(request, BodyTooLarge(request.most_body_bytes()));
    // Bodies with large media leave some room, so that a few cannot keep out all the others.
    if (buffered_bytes_ > most_buffered_bytes_ - (bytes > kMostBodyBytes ? kMostBufferedBytes : 0)) {
      return RefuseAndClose(request, {503, "the server is receiving too much at once; try again soon"});
    }
    request.body += part;
    request.counted_bytes += part.size();
    buffered_bytes_ += part.size();
    return MHD_YES;
  }

  // For a client that may still be sending. libmicrohttpd cannot answer in the middle of a body, and after an earlier
  // answer it closes the socket at once, so this one goes straight to the socket.
  MHD_Result RefuseAndClose(OpenRequest& request, const ApiError& error) {
    std::string().swap(request.body);
    buffered_bytes_ -= std::exchange(request.counted_bytes, 0);
    const Response response = service_.Refuse(request.head.path, error, &request.record);
    request.status = response.status;
    std::string text = Cat("HTTP/1.1 ", response.status, " ", MHD_get_reason_phrase_for(response.status), "\r\n");
    for (const auto& [name, value] : HeadersOf(request, response)) {
      if (value.find_first_of("\r\n") == std::string::npos) text += Cat(name, ": ", value, "\r\n");
    }
    text += Cat("Connection: close\r\nContent-Length: ", response.body.size(), "\r\n\r\n", response.body);
    SendAndLinger(SocketOf(request.connection), text,
                  {std::chrono::seconds(idle_seconds()), kLongestLinger, kMostDiscardedBytes});
    return MHD_NO;
  }

  Response Respond(OpenRequest& request) {
    if (request.refusal) return service_.Refuse(request.head.path, *request.refusal, &request.record);
    if (request.head.is_preflight()) return {.status = 204};
    if (request.head.is_for_page()) return {.body = ChatPage(), .content_type = "text/html; charset=utf-8"};
    const IdleTimeoutPause pause(request.connection, idle_seconds());
    return service_.Handle({.method = request.head.method,
                            .path = request.head.path,
                            .body = std::move(request.body),
                            .client = {.is_gone = [socket = SocketOf(request.connection)] { return HasHungUp(socket); },
                                       .tenant = TenantOf(request.head, options_.guard),
                                       .record = &request.record},
                            .most_text_bytes = kMostBodyBytes});
  }

  Headers HeadersOf(const OpenRequest& request, const Response& response) const {
    Headers headers = {
        {"Content-Type", response.content_type}, {"Cache-Control", "no-store"}, {"X-Content-Type-Options", "nosniff"}};
    const auto add = [&](const char* name, const std::string& value) { headers.emplace_back(name, value); };
    if (request.head.is_for_page()) add("Content-Security-Policy", ChatPagePolicy());
    if (response.stream) add("X-Accel-Buffering", "no");
    if (response.status == 401) add("WWW-Authenticate", "Bearer");
    if (response.status == 405) add("Allow", request.head.method == "POST" ? "GET, HEAD" : "POST");
    if (response.status == 429 || response.status == 503) add("Retry-After", "1");
    if (request.head.origin.empty() || !AllowsOrigin(options_.guard, request.head.origin)) return headers;
    add("Access-Control-Allow-Origin", request.head.origin);
    add("Vary", "Origin");
    if (request.head.is_preflight()) {
      add("Access-Control-Allow-Methods", "GET, POST");
      add("Access-Control-Allow-Headers", Header(request.connection, "Access-Control-Request-Headers"));
    }
    return headers;
  }

  MHD_Result Send(OpenRequest& request, Response response) {
    const Headers headers = HeadersOf(request, response);
    request.status = response.status;
    request.stream = std::move(response.stream);
    MHD_Response* sent =
        request.stream
            ? MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, kStreamBlockBytes, ReadStream, &request, nullptr)
            : MHD_create_response_from_buffer(response.body.size(), response.body.data(), MHD_RESPMEM_MUST_COPY);
    if (sent == nullptr) return MHD_NO;
    for (const auto& [name, value] : headers) MHD_add_response_header(sent, name, value.c_str());
    if (is_draining_) MHD_add_response_header(sent, "Connection", "close");
    const MHD_Result result = MHD_queue_response(request.connection, response.status, sent);
    MHD_destroy_response(sent);
    return result;
  }

  service::Service& service_;
  HttpOptions options_;
  size_t most_buffered_bytes_;
  MHD_Daemon* daemon_ = nullptr;
  std::atomic<bool> is_draining_ = false;
  std::atomic<int64_t> open_requests_ = 0;
  std::atomic<size_t> buffered_bytes_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Start(const ListeningSocket& socket, service::Service& service,
                                                              HttpOptions options) {
  auto daemon = std::make_unique<Daemon>(service, std::move(options));
  if (daemon->Listen(socket)) return daemon;
  return absl::ResourceExhaustedError("cannot start the server's thread; close other programs, or raise `ulimit -u`");
}

}  // namespace gemcut::server
