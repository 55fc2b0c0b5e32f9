// OpenAI's, Anthropic's and Ollama's APIs over one model, with no network of its own. docs/server.md has the routes.
#pragma once

#include "runtime/service/body_reader.h"
#include "runtime/service/completions.h"
#include "runtime/service/embeddings.h"
#include "runtime/service/metrics.h"
#include "runtime/service/model_facts.h"
#include "runtime/service/reply_writer.h"

namespace gemcut::service {

// For an encoder, `add_bos` adds its closing token too.
absl::StatusOr<std::vector<int32_t>> TokensOfText(const Tokenizer& tokenizer, std::string_view text,
                                                  EncodeOptions options, bool is_for_encoder);

struct ServiceOptions {
  ModelFacts model;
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

  // Counts a refusal, such as one that the transport made itself, and gives its response in the shape of the path's
  // API.
  Response Refuse(std::string_view path, const ApiError& error, RequestRecord* record = nullptr);

  // OK, or the error that stops it from answering any more.
  absl::Status failure() const;
  // An error if the model generates text but has no usable chat template.
  absl::Status chat_status() const;

  bool generates() const { return completions_ != nullptr; }
  int64_t context_size() const;
  // An error unless the model gives embeddings.
  absl::StatusOr<Embeddings*> embeddings();

 private:
  struct Route;
  static const Route* FindRoute(std::string_view path);
  const std::string& name() const { return options_.model.name; }
  const TextModel& text_model() const;
  const Tokenizer& tokenizer() const;

  // In generating_routes.cc.
  std::unique_ptr<ReplyStream> Start(const CompletionRequest& asked, const Client& client, Stopwatch since_arrival);
  Response Complete(Request& request, bool is_chat);
  void ReadCall(Request& request, ApiReader read, absl::FunctionRef<void(ApiCall&)> use);
  Response Answer(Request& request, ApiReader read);
  int64_t CountTokens(Request& request, ApiReader read);

  // In model_routes.cc.
  Response Embed(Request& request);
  Response EmbedForOllama(Request& request, bool is_single);
  Response Rerank(Request& request);
  Response Tokenize(Request& request);
  Response Detokenize(Request& request);
  OrderedJson ModelJson() const;
  ModelFacts Facts() const;

  ServiceOptions options_;
  int64_t started_;
  Metrics metrics_;
  QueueLimit queue_;
  BodyReader bodies_;
  std::unique_ptr<Completions> completions_;
  std::unique_ptr<Embeddings> embeddings_;
};

}  // namespace gemcut::service
