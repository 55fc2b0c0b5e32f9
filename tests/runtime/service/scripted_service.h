// A service whose model writes what a test dictates, over a vocabulary of bytes and every family's markers.
#pragma once

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "runtime/service/service.h"
#include "tests/support/byte_tokenizer.h"

namespace gemcut::service {

inline Tokenizer MarkerTokenizer() {
  static const std::string kBuffer = [] {
    std::vector<std::string_view> markers = {"<|channel>", "<channel|>"};
    markers.insert(markers.end(), std::begin(kToolMarkers), std::end(kToolMarkers));
    return ByteTokenizerBuffer(/*adds_bos=*/true, markers);
  }();
  return Must(Tokenizer::Open(AsBytes(kBuffer)));
}

struct Script {
  std::vector<int32_t> reply;  // And then the end of the turn.
  std::string prompt;          // The last one, spelled out.
};

// One sequence, whose prompt fits one step.
class ScriptedBatchModel : public BatchModel {
 public:
  static constexpr int64_t kContext = 4096;

  explicit ScriptedBatchModel(Script& script) : script_(script) {}

  Traits traits() const override { return {kVocabulary, kContext, 1, kContext, true}; }
  std::span<KvPages> pools() override { return {&pool_, 1}; }
  absl::Status CopyPage(const KvPages& /*pool*/, int32_t /*from*/, int32_t /*to*/) override { return absl::OkStatus(); }
  bool Fits(EntryKind /*entry*/, int64_t /*rows*/, int64_t /*wanted*/, int64_t /*length*/) const override {
    return true;
  }

  // Where the rules forbid the script, it prefers to close whatever is open.
  absl::StatusOr<Logits> Run(EntryKind /*entry*/, const Batch& batch) override {
    if (batch.positions.front() == 0) {
      next_ = 0;
      script_.prompt.clear();
      for (const int32_t token : batch.tokens) script_.prompt += tokenizer_.TokenText(token);
    }
    logits_.assign(kVocabulary, 0);
    for (const int32_t closer : ByteIds("\"}]")) logits_[closer] = 10;
    logits_[next_ < script_.reply.size() ? script_.reply[next_++] : kEndOfTurn] = 50;
    rows_.clear();
    for (size_t at = 0; at < logits_.size(); at += kVocabulary)
      rows_.push_back({std::span(logits_).subspan(at, kVocabulary)});
    return Logits(rows_);
  }

 private:
  Script& script_;
  Tokenizer tokenizer_ = MarkerTokenizer();
  KvPages pool_{0, 64, 1, kContext / 64, kContext / 64 + 1};
  size_t next_ = 0;
  std::vector<float> logits_;
  std::vector<LogitsRow> rows_;
};

class ScriptedService {
 public:
  explicit ScriptedService(std::string_view chat_template, int64_t unsent_bytes = 1 << 28)
      : service_(
            std::make_unique<ModelPool>(
                ModelSource{{"scripted"}},
                std::make_unique<LoadedModel>(LoadedModel{
                    {},
                    std::make_unique<Completions>(
                        std::make_unique<ScriptedBatchModel>(script_),
                        SchedulerOptions{.prefix_caching = PrefixCaching::kOff}, MarkerTokenizer(),
                        ChatSetup{std::string(chat_template)},
                        CompletionOptions{.sampling = {.temperature = 0}, .max_tokens = 400, .stop_ids = {kEndOfTurn}},
                        unsent_bytes)})),
            4) {}

  const std::string& prompt() const { return script_.prompt; }

  void Dictate(std::string_view written) {
    script_.reply = Must(MarkerTokenizer().Encode(written, {.add_bos = false, .parse_special = true}));
  }

  Response Post(const OrderedJson& body, const std::string& path = "/v1/chat/completions") {
    return service_.Handle({"POST", path, JsonText(body)});
  }

  // The first choice, after checking that the chunks of a stream add up to the same.
  OrderedJson Chat(OrderedJson body, std::string_view written) {
    Dictate(written);
    body.emplace("messages", OrderedJson::parse(R"([{"role": "user", "content": "Hi"}])"));
    const Response whole = Post(body);
    if (whole.status != 200) throw std::runtime_error(whole.body);
    OrderedJson choice = OrderedJson::parse(whole.body)["choices"][0];
    body["stream"] = true;
    EXPECT_EQ(Summary(Joined(*Post(body).stream)), Summary(choice));
    return choice;
  }

  // "thought|text|name(arguments)|finish"
  static std::string Summary(OrderedJson choice) {
    const auto text = [](const OrderedJson& value) { return value.is_string() ? value.get<std::string>() : ""; };
    OrderedJson& message = choice["message"];
    std::string calls;
    for (OrderedJson& call : message["tool_calls"])
      calls += Cat(text(call["function"]["name"]), "(", text(call["function"]["arguments"]), ")");
    return Cat(text(message["reasoning_content"]), "|", text(message["content"]), "|", calls, "|",
               text(choice["finish_reason"]));
  }

 private:
  // Parsing each chunk also checks that it is UTF-8.
  static OrderedJson Joined(Stream& stream) {
    std::string events, text, thought;
    while (const auto more = stream.Next()) events += *more;
    EXPECT_TRUE(events.ends_with("data: [DONE]\n\n"));
    OrderedJson calls = OrderedJson::array(), finish;
    for (const absl::string_view event : absl::StrSplit(events, "\n\n")) {
      if (!absl::StartsWith(event, "data: {")) continue;
      OrderedJson choice = OrderedJson::parse(event.substr(6))["choices"][0];
      OrderedJson& delta = choice["delta"];
      if (delta["content"].is_string()) text += delta["content"].get<std::string>();
      thought += delta.value("reasoning_content", "");
      for (const OrderedJson& call : delta["tool_calls"]) {
        EXPECT_EQ(call["index"], calls.size());
        calls.push_back(call);
      }
      finish = choice["finish_reason"];
    }
    return {{"message", {{"content", text}, {"reasoning_content", thought}, {"tool_calls", calls}}},
            {"finish_reason", finish}};
  }

  Script script_;
  Service service_;
};

}  // namespace gemcut::service
