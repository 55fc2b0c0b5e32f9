// A model that is ready to answer requests.
#pragma once

#include "runtime/service/completions.h"
#include "runtime/service/embeddings.h"
#include "runtime/service/model_facts.h"

namespace gemcut::service {

// Safe to use from several threads.
struct LoadedModel {
  ModelFacts facts;
  std::unique_ptr<Completions> completions = {};  // One of these two is null.
  std::unique_ptr<Embeddings> embeddings = {};

  const Tokenizer& tokenizer() const { return completions ? completions->model().tokenizer : embeddings->tokenizer(); }
  int64_t context_size() const { return completions ? completions->model().context_size : embeddings->context_size(); }

  // OK, or the error that stops it from answering any more.
  absl::Status failure() const { return completions ? completions->scheduler().failure() : embeddings->failure(); }
  // An error if it generates text but has no usable chat template.
  absl::Status chat_status() const { return completions ? completions->model().chat.status() : absl::OkStatus(); }

  // An error unless it gives embeddings.
  absl::StatusOr<Embeddings*> encoder() const {
    if (!embeddings) return Invalid("this model generates text, and gives no embeddings; use an encoder");
    if (embeddings->is_reranker()) return Invalid("this model is a reranker, and gives no embeddings; use /v1/rerank");
    return embeddings.get();
  }
};

}  // namespace gemcut::service
