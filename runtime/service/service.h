// OpenAI's, Anthropic's and Ollama's APIs over some models, with no network of its own. docs/server.md has the routes.
#pragma once

#include "runtime/service/model_routes.h"

namespace gemcut::service {

// Safe to use from several threads. It must outlive its responses.
class Service {
 public:
  // `most_requests` is the most replies that may be running or waiting.
  Service(std::unique_ptr<ModelPool> models, int64_t most_requests);

  // Waits for the answer, unless that is a stream.
  Response Handle(Request request);

  // The chat route of the resident model, for the library, which takes the events themselves and no wire format.
  // `attached` is as in MediaParts.
  absl::StatusOr<std::unique_ptr<ReplyStream>> StartChat(const OrderedJson& body, const Client& client,
                                                         const MediaList& attached = {});

  // Whether a request to this route may have images or audio.
  bool TakesMedia(std::string_view path) const;

  // Counts a refusal, such as one that the transport made itself, and gives its response in the shape of the path's
  // API.
  Response Refuse(std::string_view path, const ApiError& error, RequestRecord* record = nullptr);

  // As in ModelPool.
  const LoadedModel* resident() const { return models_->resident(); }
  // OK, or the error that stops it from answering any more. Any but a resident model is loaded again if it fails.
  absl::Status failure() const { return resident() == nullptr ? absl::OkStatus() : resident()->failure(); }

 private:
  struct Route;
  static const Route* FindRoute(std::string_view path);
  std::string ModelNamedBy(Request& request);
  Response RunModel(const Route& route, Request& request);
  OrderedJson ModelJson(const ModelFacts& facts) const;

  int64_t started_;
  Commons commons_;
  std::unique_ptr<ModelPool> models_;  // Its threads end first, since they report to the metrics.
};

}  // namespace gemcut::service
