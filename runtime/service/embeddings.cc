#include "runtime/service/embeddings.h"

#include "absl/strings/escaping.h"
#include "runtime/service/unsupported_fields.h"
#include "runtime/text/tokenizer/pairs.h"

namespace gemcut::service {

absl::StatusOr<std::unique_ptr<Embeddings>> Embeddings::Load(const std::shared_ptr<const Artifact>& artifact,
                                                             const EngineOptions& options, const Tokenizer& tokenizer) {
  ASSIGN_OR_RETURN(Embedder embedder, Embedder::Load(artifact, options));
  return std::unique_ptr<Embeddings>(new Embeddings(std::move(embedder), tokenizer, *artifact->manifest().embedding()));
}

// Gives the length to which longer texts are truncated, or nothing if they are to be refused.
std::optional<int64_t> Embeddings::ReadCut(const Field& body) const {
  const Field tokens = body["truncate_prompt_tokens"];
  if (!tokens) return body["truncate"].Flag(false) ? std::optional(context_size()) : std::nullopt;
  const int64_t cut = tokens.json() == -1 ? context_size() : std::min(tokens.Integer(1, INT32_MAX), context_size());
  Need(tokenizer_.EncodeEnclosed("", cut), tokens.path());
  return cut;
}

// vLLM has two names for this flag. In llama-server's `embd_normalize`, 2 is the Euclidean norm and -1 is none.
bool Embeddings::ReadNormalization(const Field& body) const {
  bool normalizes = false;
  for (const std::string name : {"normalize", "use_activation", "embd_normalize"}) {
    const Field field = body[name];
    if (!field) continue;
    const bool is_norm = name == "embd_normalize";
    if (is_norm && field.json() != 2 && field.json() != -1) field.Refuse("is not supported; give 2 or -1");
    const bool is_asked = is_norm ? field.json() == 2 : field.Flag(true);
    if (!is_asked && embedder_.is_normalized()) field.Refuse("cannot undo the model's own normalisation; leave it out");
    normalizes |= is_asked && !embedder_.is_normalized();
  }
  return normalizes;
}

// Some clients send ids from OpenAI's tokenizer, which mean other words here. They lack the opening and closing tokens.
EnclosedText Embeddings::ReadIds(const Field& input, int64_t limit) const {
  std::vector<int32_t> ids = input.TokenIds(INT32_MAX);
  if (ids.empty()) return {};
  const std::vector<int32_t> enclosing = Need(tokenizer_.EncodeEnclosed("", SIZE_MAX)).ids;
  const bool opens = tokenizer_.adds_bos(), closes = enclosing.size() > size_t{opens};
  const bool is_enclosed = ids.size() >= enclosing.size() && (!opens || ids.front() == enclosing.front()) &&
                           (!closes || ids.back() == enclosing.back());
  if (!is_enclosed || std::ranges::max(ids) >= tokenizer_.size()) {
    input.Refuse(is_enclosed ? "has ids outside the model's vocabulary" : "lacks the model's opening or closing token",
                 ", so its ids are another tokenizer's; send text (in LangChain, set check_embedding_ctx_length=False),"
                 " or ids from /tokenize with add_special");
  }
  const size_t dropped = std::max<int64_t>(0, std::ssize(ids) - limit);
  const auto end = ids.end() - (closes ? 1 : 0);
  ids.erase(end - static_cast<int64_t>(dropped), end);
  return {std::move(ids), dropped};
}

Embedder::Text Embeddings::TokensOf(const Field& input, const std::string& prompt, std::optional<int64_t> cut) const {
  const int64_t limit = cut.value_or(context_size());
  EnclosedText text =
      input.json().is_string() ? Need(tokenizer_.EncodeEnclosed(prompt + input.Text(), limit)) : ReadIds(input, limit);
  if (text.dropped > 0 && !cut) {
    throw ApiError{400,
                   Cat(input.path(), " has ", text.may_drop_more ? "at least " : "", limit + text.dropped,
                       " tokens, and the limit is ", limit, "; shorten it, or set truncate to true"),
                   input.path(), kContextExceeded};
  }
  Need(embedder_.Check(text.ids), input.path());
  return std::move(text.ids);
}

Embeddings::Order Embeddings::Read(const Field& body, size_t most_texts) const {
  RefuseUnsupported(body, RequestKind::kEmbedding);
  const Field name = body["prompt_name"];
  const auto prompt = PromptNamed(described_, name ? name.Text() : flatbuffers::GetString(described_.default_prompt()));
  if (name && !prompt) name.Refuse("is ", Quoted(name.Text()), "; give one that `gemcut inspect` lists");
  const Field format = body["encoding_format"];
  if (format && format.Text() != "float" && format.Text() != "base64") {
    format.Refuse("is ", Quoted(format.Text()), R"(; give "float" or "base64")");
  }
  Order order = {{},
                 body["dimensions"].Integer(1, embedder_.size(), embedder_.size()),
                 format.json() == "base64",
                 ReadNormalization(body)};
  const std::optional<int64_t> cut = ReadCut(body);
  for (const Field& input : body["input"].Inputs(most_texts)) {
    if (name && input.json().is_array()) name.Refuse("cannot be put before token ids; send text");
    order.texts.push_back(TokensOf(input, prompt.value_or(""), cut));
  }
  return order;
}

Embeddings::Order Embeddings::ReadPairs(const Field& body, std::span<const Field> documents) const {
  const std::optional<int64_t> cut = ReadCut(body);
  const int64_t limit = cut.value_or(context_size());
  const EnclosedText query = Need(tokenizer_.EncodeEnclosed(body["query"].Text(), limit), "query");
  Order order = {.dimensions = 1};
  for (const Field& document : documents) {
    EnclosedText pair = Need(JoinPair(query, Need(tokenizer_.EncodeEnclosed(document.Text(), limit)), limit));
    if (pair.dropped > 0 && !cut) {
      throw ApiError{
          400,
          Cat(document.path(), " and the query have ", pair.may_drop_more ? "at least " : "", limit + pair.dropped,
              " tokens, and the limit is ", limit, "; shorten them, or set truncate to true"),
          document.path(), kContextExceeded};
    }
    Need(embedder_.Check(pair.ids), document.path());
    order.texts.push_back(std::move(pair.ids));
  }
  return order;
}

absl::Status Embeddings::Embed(const Order& order, const Embedder::Sink& sink) {
  for (int64_t done = 0; done < std::ssize(order.texts);) {
    const std::lock_guard turn(embedder_.turns());
    const absl::StatusOr<int64_t> next = embedder_.Step(order.texts, done, sink);
    if (absl::IsUnavailable(next.status())) {
      const std::lock_guard lock(failure_mutex_);
      failure_ = next.status();
    }
    ASSIGN_OR_RETURN(done, next);
  }
  return absl::OkStatus();
}

std::vector<std::string> Embeddings::VectorsAsJson(const Order& order, const std::function<bool()>& is_gone) {
  std::vector<std::string> vectors;
  const auto add = [&](int64_t /*index*/, std::span<float> full) {
    const std::span<float> vector = embedder_.Shorten(full, order.dimensions);
    if (order.normalizes) Normalize(vector);
    const absl::string_view bytes(reinterpret_cast<const char*>(vector.data()), vector.size_bytes());
    vectors.push_back(order.as_base64 ? Cat("\"", absl::Base64Escape(bytes), "\"") : JsonList(vector));
    return is_gone() ? absl::CancelledError("the client has gone") : absl::OkStatus();
  };
  Need(Embed(order, add));
  return vectors;
}

int64_t Embeddings::Order::tokens() const {
  int64_t count = 0;
  for (const Embedder::Text& text : texts) count += std::ssize(text);
  return count;
}

absl::Status Embeddings::failure() const {
  const std::lock_guard lock(failure_mutex_);
  return failure_;
}

}  // namespace gemcut::service
