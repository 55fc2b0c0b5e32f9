// The OpenAI API over one model, with no network of its own. docs/server.md describes the routes.
#pragma once

#include "runtime/service/completions.h"
#include "runtime/service/embeddings.h"
#include "runtime/service/metrics.h"
#include "runtime/service/semaphore.h"

namespace gemcut::service {

// For an encoder, `add_bos` adds its closing token too.
absl::StatusOr<std::vector<int32_t>> TokensOfText(const Tokenizer& tokenizer, std::string_view text,
                                                  EncodeOptions options, bool is_for_encoder);

struct ServiceOptions {
  std::string name;       // The model's, in answers.
  int64_t most_requests;  // The most replies that may be running or waiting.
};

// Safe to use from several threads. It must outlive its responses.
class Service {
 public:
  // One of the two is null.
  Service(ServiceOptions options, std::unique_ptr<Completions> completions, std::unique_ptr<Embeddings> embeddings);

  // Waits for the answer, unless that is a stream.
  Response Handle(Request request);

  // The chat route for the library, which takes the events themselves and no wire format. `attached` is as in
  // MediaParts.
  absl::StatusOr<std::unique_ptr<ReplyStream>> StartChat(const OrderedJson& body, const Client& client,
                                                         const MediaList& attached = {});

  // Whether a request to this route may have images or audio.
  bool TakesMedia(std::string_view path) const;

  // Counts a refusal that the transport made itself, and gives its response.
  Response Refuse(std::string_view path, const ApiError& error);

  // OK, or the error that stops it from answering any more.
  absl::Status failure() const;
  // An error if the model generates text but has no usable chat template.
  absl::Status chat_status() const;

  int64_t context_size() const;
  // An error unless the model is an encoder.
  absl::StatusOr<Embeddings*> embeddings();

 private:
  struct Route;
  static const Route* FindRoute(std::string_view path);

  template <typename Reader>
  auto Read(Request& request, Reader read);
  const TextModel& text_model() const;
  std::unique_ptr<ReplyStream> Start(const CompletionRequest& asked, const Client& client, Stopwatch since_arrival);
  Response Complete(Request& request, decltype(&ReadTextRequest) read);
  Response Chat(Request& request);
  Response Continue(Request& request) { return Complete(request, ReadTextRequest); }
  Response Embed(Request& request);
  Response Tokenize(Request& request);
  Response Detokenize(Request& request);
  Response ListModels(Request& request);
  Response ShowModel(Request& request);
  Response Health(Request& request);
  Response ShowMetrics(Request& request);
  const Tokenizer& tokenizer() const;
  OrderedJson ModelJson() const;

  ServiceOptions options_;
  int64_t started_;
  Metrics metrics_;
  QueueLimit queue_;
  // A parsed body takes many times its size, so few are read at once. A small one never waits for a large one,
  // nor text for media to be decoded.
  Semaphore small_readers_, large_readers_, media_readers_;
  std::atomic<size_t> reading_bytes_ = 0;
  std::unique_ptr<Completions> completions_;
  std::unique_ptr<Embeddings> embeddings_;
};

}  // namespace gemcut::service
