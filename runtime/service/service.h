// The OpenAI API over one model, with no network of its own. docs/server.md describes the routes.
#pragma once

#include <semaphore>

#include "runtime/service/completions.h"
#include "runtime/service/embeddings.h"
#include "runtime/service/metrics.h"

namespace gemcut::service {

// For an encoder, `add_bos` adds its closing token too.
absl::StatusOr<std::vector<int32_t>> TokensOfText(const Tokenizer& tokenizer, std::string_view text,
                                                  EncodeOptions options, bool is_for_encoder);

struct ServiceOptions {
  std::string name;       // The model's, in answers.
  int64_t most_requests;  // Running and waiting.
};

// Safe to use from several threads. It must outlive its responses.
class Service {
 public:
  // One of the two is null.
  Service(ServiceOptions options, std::unique_ptr<Completions> completions, std::unique_ptr<Embeddings> embeddings);

  // Waits for the answer, unless that is a stream.
  Response Handle(Request request);

  // Counts and words a refusal that the carrier made itself.
  Response Refuse(std::string_view path, const ApiError& error);

  // Why it can answer no more, if it cannot.
  absl::Status failure() const;

  int64_t context_size() const;
  // Throws an ApiError unless the model is an encoder.
  Embeddings& embeddings();

 private:
  struct Route;
  static const Route* FindRoute(std::string_view path);

  template <typename Reader>
  auto Read(Request& request, Reader read);
  Response Complete(Request& request, decltype(&ReadChatRequest) read);
  Response Chat(Request& request) { return Complete(request, ReadChatRequest); }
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
  // A parsed body takes many times its size, so few are read at once. A small one never waits for a large one.
  std::counting_semaphore<> small_readers_, large_readers_;
  std::atomic<size_t> reading_bytes_ = 0;
  std::unique_ptr<Completions> completions_;
  std::unique_ptr<Embeddings> embeddings_;
};

}  // namespace gemcut::service
