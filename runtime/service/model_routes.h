// The routes that run a model. One of these lasts for one request.
#pragma once

#include "runtime/service/body_reader.h"
#include "runtime/service/metrics.h"
#include "runtime/service/model_pool.h"
#include "runtime/service/reply_writer.h"

namespace gemcut::service {

// For an encoder, `add_bos` adds its closing token too.
absl::StatusOr<std::vector<int32_t>> TokensOfText(const Tokenizer& tokenizer, std::string_view text,
                                                  EncodeOptions options, bool is_for_encoder);

// What all of a service's requests share.
struct Commons {
  QueueLimit queue;
  Metrics metrics = {};
  BodyReader bodies = {};
};

// Its functions refuse by throwing an ApiError. The lease must outlive their streams.
class ModelRoutes {
 public:
  ModelRoutes(Commons& commons, const ModelPool::Lease& lease, Stopwatch since_arrival)
      : queue_(commons.queue),
        metrics_(commons.metrics),
        bodies_(commons.bodies),
        lease_(lease),
        model_(*lease.model),
        since_arrival_(since_arrival) {}

  // In generating_routes.cc.
  std::unique_ptr<ReplyStream> StartChat(const OrderedJson& body, const Client& client, const MediaList& attached);
  Response Complete(Request& request, bool is_chat);
  Response Answer(Request& request, ApiReader read);
  int64_t CountTokens(Request& request, ApiReader read);

  // In model_routes.cc.
  Response Embed(Request& request);
  Response EmbedForOllama(Request& request, bool is_single);
  Response Rerank(Request& request);
  Response Tokenize(Request& request);
  Response Detokenize(Request& request);

 private:
  const std::string& name() const { return lease_.name; }
  const Tokenizer& tokenizer() const { return model_.tokenizer(); }
  const TextModel& text_model() const;
  std::unique_ptr<ReplyStream> Start(const CompletionRequest& asked, const Client& client);
  void ReadCall(Request& request, ApiReader read, absl::FunctionRef<void(ApiCall&)> use);

  QueueLimit& queue_;
  Metrics& metrics_;
  BodyReader& bodies_;
  const ModelPool::Lease& lease_;
  const LoadedModel& model_;
  Stopwatch since_arrival_;
};

}  // namespace gemcut::service
