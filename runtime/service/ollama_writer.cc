#include <cmath>
#include <ctime>

#include "absl/strings/str_format.h"
#include "runtime/service/ollama_api.h"

namespace gemcut::service::ollama {
namespace {

// As RFC 3339, in UTC.
std::string TimeText(int64_t unix_seconds) {
  const std::chrono::sys_seconds time{std::chrono::seconds(unix_seconds)};
  const auto day = std::chrono::floor<std::chrono::days>(time);
  const std::chrono::year_month_day date(day);
  const std::chrono::hh_mm_ss clock(time - day);
  return absl::StrFormat("%04d-%02u-%02uT%02d:%02d:%02dZ", static_cast<int>(date.year()),
                         static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()), clock.hours().count(),
                         clock.minutes().count(), clock.seconds().count());
}

OrderedJson ChunkJson(Route route, const std::string& model_name, const Delta& delta) {
  OrderedJson chunk = {{"model", model_name}, {"created_at", TimeText(std::time(nullptr))}, {"done", false}};
  OrderedJson& said = route == Route::kChat ? chunk["message"] : chunk;
  if (route == Route::kChat) said["role"] = "assistant";
  said[route == Route::kChat ? "content" : "response"] = delta.text;
  if (!delta.thought.empty()) said["thinking"] = delta.thought;
  for (const ToolCall& call : delta.calls) {
    OrderedJson& written = said["tool_calls"].emplace_back();
    written["id"] = call.id;
    written["function"] = {{"name", call.name}, {"arguments", OrderedJson::parse(call.arguments)}};
  }
  return chunk;
}

// Clients divide by it.
int64_t Nanoseconds(double seconds) { return std::max<int64_t>(1, std::llround(seconds * 1e9)); }

class ChunkWriter : public ReplyWriter {
 public:
  ChunkWriter(Route route, std::string model_name) : route_(route), model_name_(std::move(model_name)) {}

  const char* stream_type() const override { return "application/x-ndjson"; }
  std::string Begin(int64_t /*prompt_tokens*/) override { return ""; }
  std::string Heartbeat() override { return Line(ChunkJson(route_, model_name_, {})); }

  std::string Add(const Delta& delta) override {
    whole_.Append(delta);
    return delta.empty() ? "" : Line(ChunkJson(route_, model_name_, delta));
  }

  // Ollama has no reason for a call, and its count of the prompt includes what was cached.
  std::string End(const ChoiceEnd& end, const Usage& usage) override {
    ending_ = {{"done", true},
               {"done_reason", end.reason == FinishReason::kLength ? "length" : "stop"},
               {"total_duration", Nanoseconds(usage.prompt_seconds + usage.reply_seconds)},
               {"load_duration", 0},
               {"prompt_eval_count", usage.prompt_tokens},
               {"prompt_eval_duration", Nanoseconds(usage.prompt_seconds)},
               {"eval_count", usage.reply_tokens},
               {"eval_duration", Nanoseconds(usage.reply_seconds)}};
    return Line(Ended({}));
  }

  std::string Fail(const ApiError& error) override { return Line(ErrorBody(error)); }
  OrderedJson Whole() override { return Ended(whole_); }

 private:
  static std::string Line(const OrderedJson& json) { return JsonText(json) + "\n"; }

  OrderedJson Ended(const Delta& delta) const {
    OrderedJson chunk = ChunkJson(route_, model_name_, delta);
    chunk.update(ending_);
    return chunk;
  }

  Route route_;
  std::string model_name_;
  Delta whole_;
  OrderedJson ending_;
};

OrderedJson DetailsJson(const ModelFacts& facts) {
  OrderedJson details =
      OrderedJson::parse(R"({"parent_model": "", "format": "gemcut", "parameter_size": "", "quantization_level": ""})");
  details["parent_model"] = facts.parent;
  details["family"] = facts.family;
  details["families"].push_back(facts.family);
  return details;
}

}  // namespace

std::unique_ptr<ReplyWriter> MakeWriter(Route route, const std::string& model_name) {
  return std::make_unique<ChunkWriter>(route, model_name);
}

OrderedJson LoadedJson(Route route, const std::string& model_name) {
  OrderedJson chunk = ChunkJson(route, model_name, {});
  chunk["done"] = true;
  chunk["done_reason"] = "load";
  return chunk;
}

OrderedJson ListedJson(const ModelFacts& facts) {
  return {{"name", facts.name},
          {"model", facts.name},
          {"modified_at", TimeText(facts.modified)},
          {"size", facts.bytes},
          {"digest", facts.digest},
          {"details", DetailsJson(facts)},
          {"context_length", facts.context_size}};
}

// Clients read the context's size from the key that the architecture names.
OrderedJson ShownJson(const ModelFacts& facts) {
  const OrderedJson info = {{"general.architecture", facts.family},
                            {"general.basename", facts.name},
                            {facts.family + ".context_length", facts.context_size},
                            {facts.family + ".block_count", facts.layers},
                            {facts.family + ".embedding_length", facts.hidden_size}};
  return {{"modified_at", TimeText(facts.modified)}, {"modelfile", ""},    {"template", ""},
          {"details", DetailsJson(facts)},           {"model_info", info}, {"capabilities", facts.capabilities}};
}

}  // namespace gemcut::service::ollama
