// The route that turns texts into vectors.
#pragma once

#include <mutex>

#include "runtime/engine/embedder.h"
#include "runtime/service/field.h"
#include "runtime/text/tokenizer/tokenizer.h"

namespace gemcut::service {

// Safe to use from several threads, which take turns.
class Embeddings {
 public:
  // `prompt` goes before each text.
  Embeddings(Embedder embedder, Tokenizer tokenizer, std::string prompt)
      : embedder_(std::move(embedder)), tokenizer_(std::move(tokenizer)), prompt_(std::move(prompt)) {}

  const Tokenizer& tokenizer() const { return tokenizer_; }
  int64_t context_size() const { return embedder_.context_size(); }
  // Why it can embed no more, if it cannot.
  absl::Status failure() const;

  struct Order {
    std::vector<Embedder::Text> texts;
    int64_t dimensions;
    bool as_base64;
  };
  Order Read(const Field& body) const;
  Response Respond(const Order& order, const std::string& model_name, const std::function<bool()>& is_gone);

 private:
  Embedder::Text TokensOf(const Field& input) const;

  Embedder embedder_;
  Tokenizer tokenizer_;
  std::string prompt_;
  std::mutex turn_;
  mutable std::mutex failure_mutex_;
  absl::Status failure_;
};

}  // namespace gemcut::service
