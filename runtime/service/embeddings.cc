#include "runtime/service/embeddings.h"

#include "absl/strings/escaping.h"

namespace gemcut::service {

absl::StatusOr<std::unique_ptr<Embeddings>> Embeddings::Load(const std::shared_ptr<const Artifact>& artifact,
                                                             const EngineOptions& options, const Tokenizer& tokenizer) {
  ASSIGN_OR_RETURN(Embedder embedder, Embedder::Load(artifact, options));
  return std::unique_ptr<Embeddings>(new Embeddings(std::move(embedder), tokenizer, *artifact->manifest().embedding()));
}

Embedder::Text Embeddings::TokensOf(const Field& input, const std::string& prompt) const {
  EnclosedText text = input.json().is_string()
                          ? Need(tokenizer_.EncodeEnclosed(prompt + input.Text(), embedder_.context_size()))
                          : EnclosedText{input.TokenIds(tokenizer_.size())};
  if (const auto tokens = static_cast<int64_t>(text.ids.size() + text.dropped); tokens > embedder_.context_size()) {
    throw ApiError{
        400, Cat(input.path(), " has ", tokens, " tokens, and the limit is ", embedder_.context_size(), "; shorten it"),
        input.path(), "context_length_exceeded"};
  }
  Need(embedder_.Check(text.ids), input.path());
  return std::move(text.ids);
}

Embeddings::Order Embeddings::Read(const Field& body, size_t most_texts) const {
  const Field name = body["prompt_name"];
  const auto prompt = PromptNamed(described_, name ? name.Text() : flatbuffers::GetString(described_.default_prompt()));
  if (name && !prompt) name.Refuse("is ", Quoted(name.Text()), "; give one that `gemcut inspect` lists");
  const Field format = body["encoding_format"];
  if (format && format.Text() != "float" && format.Text() != "base64") {
    format.Refuse("is ", Quoted(format.Text()), R"(; give "float" or "base64")");
  }
  Order order = {{}, body["dimensions"].Integer(1, embedder_.size(), embedder_.size()), format.json() == "base64"};
  for (const Field& input : body["input"].Inputs(most_texts))
    order.texts.push_back(TokensOf(input, prompt.value_or("")));
  return order;
}

void Embeddings::Embed(const Order& order, const Embedder::Sink& sink) {
  const std::lock_guard turn(turn_);
  const absl::Status status = embedder_.Embed(order.texts, sink);
  if (absl::IsUnavailable(status)) {
    const std::lock_guard lock(failure_mutex_);
    failure_ = status;
  }
  Need(status);
}

Response Embeddings::Respond(const Order& order, const std::string& model_name, const std::function<bool()>& is_gone) {
  std::string data;
  int64_t tokens = 0;
  const auto add = [&](int64_t index, std::span<float> whole) {
    const std::span<const float> vector = embedder_.Shorten(whole, order.dimensions);
    const absl::string_view bytes(reinterpret_cast<const char*>(vector.data()), vector.size_bytes());
    data += Cat(index == 0 ? "" : ",", R"({"object":"embedding","index":)", index, R"(,"embedding":)",
                order.as_base64 ? Cat("\"", absl::Base64Escape(bytes), "\"") : JsonList(vector), "}");
    tokens += std::ssize(order.texts[index]);
    return is_gone() ? absl::CancelledError("the client has gone") : absl::OkStatus();
  };
  Embed(order, add);
  return {.body = Cat(R"({"object":"list","data":[)", data, R"(],"model":)", JsonText(model_name),
                      R"(,"usage":{"prompt_tokens":)", tokens, R"(,"total_tokens":)", tokens, "}}")};
}

absl::Status Embeddings::failure() const {
  const std::lock_guard lock(failure_mutex_);
  return failure_;
}

}  // namespace gemcut::service
