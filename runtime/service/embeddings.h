// The routes of an encoder, which turn texts into vectors, or a query and documents into scores.
#pragma once

#include <mutex>

#include "runtime/executor/embedder.h"
#include "runtime/service/field.h"
#include "runtime/text/tokenizer/tokenizer.h"

namespace gemcut::service {

// Safe to use from several threads, which take turns at each step.
class Embeddings {
 public:
  static absl::StatusOr<std::unique_ptr<Embeddings>> Load(const std::shared_ptr<const Artifact>& artifact,
                                                          const EngineOptions& options, const Tokenizer& tokenizer);

  const Tokenizer& tokenizer() const { return tokenizer_; }
  int64_t context_size() const { return embedder_.context_size(); }
  bool is_reranker() const { return embedder_.is_reranker(); }
  int64_t size() const { return embedder_.size(); }
  // OK, or the error that stops it from embedding any more.
  absl::Status failure() const;

  struct Order {
    std::vector<Embedder::Text> texts;
    int64_t dimensions;
    bool as_base64;
    bool normalizes;  // Set if the client asks for unit vectors and the model does not give them.

    int64_t tokens() const;
  };
  Order Read(const Field& body, size_t most_texts) const;
  // For a reranker. `documents` are strings.
  Order ReadPairs(const Field& body, std::span<const Field> documents) const;
  absl::Status Embed(const Order& order, const Embedder::Sink& sink);
  std::vector<std::string> VectorsAsJson(const Order& order, const std::function<bool()>& is_gone);

 private:
  Embeddings(Embedder embedder, Tokenizer tokenizer, const schema::Embedding& described)
      : embedder_(std::move(embedder)), tokenizer_(std::move(tokenizer)), described_(described) {}
  std::optional<int64_t> ReadCut(const Field& body) const;
  bool ReadNormalization(const Field& body) const;
  EnclosedText ReadIds(const Field& input, int64_t limit) const;
  Embedder::Text TokensOf(const Field& input, const std::string& prompt, std::optional<int64_t> cut) const;

  Embedder embedder_;
  Tokenizer tokenizer_;
  const schema::Embedding& described_;
  mutable std::mutex failure_mutex_;
  absl::Status failure_;
};

}  // namespace gemcut::service
