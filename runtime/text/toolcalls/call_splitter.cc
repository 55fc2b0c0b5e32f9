#include "runtime/text/toolcalls/call_splitter.h"

#include <algorithm>

#include "runtime/text/json/json_text.h"

namespace gemcut {
namespace {

// The result of parsing the text after an opening marker. Only a kUnfinished one can change when more text arrives.
struct CallReading {
  enum State : uint8_t { kComplete, kUnfinished, kMalformed };
  State state;
  std::vector<ToolCall> calls = {};
  size_t bytes = 0;  // The length through the last bracket, without a closing marker.
};

// Parses both JSON and Gemma 4's notation, because models mix them. A method that returns false has set `state_`.
class CallReader {
 public:
  explicit CallReader(std::string_view text) : size_(text.size()), rest_(text) {}

  CallReading Read(ToolStyle::Kind kind) {
    const bool is_json = kind == ToolStyle::kQwen || kind == ToolStyle::kMistralList;
    if (!(is_json ? ReadDescribed() : ReadNamed(kind == ToolStyle::kGemma))) return {state_};
    return {CallReading::kComplete, std::move(calls_), size_ - rest_.size()};
  }

 private:
  static constexpr std::string_view kBlanks = " \t\r\n";

  bool Stop(CallReading::State state) {
    if (state_ == CallReading::kComplete) state_ = state;
    return false;
  }

  bool Take(std::string_view text) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(kBlanks), rest_.size()));
    if (rest_.size() < text.size() && text.starts_with(rest_)) Stop(CallReading::kUnfinished);
    if (state_ != CallReading::kComplete || !rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }
  bool Expect(std::string_view text) { return Take(text) || Stop(CallReading::kMalformed); }

  // Reads up to one of `ends`, and trims the result.
  bool ReadBare(std::string_view ends, std::string& word) {
    const size_t end = rest_.find_first_of(ends);
    if (end == std::string_view::npos) return Stop(CallReading::kUnfinished);
    word = rest_.substr(0, end);
    word.erase(0, word.find_first_not_of(kBlanks));
    word.erase(word.find_last_not_of(kBlanks) + 1);
    rest_.remove_prefix(end);
    return (state_ == CallReading::kComplete && !word.empty()) || Stop(CallReading::kMalformed);
  }

  // Reads a string after its opening quote. Unlike JSON, it may have raw line ends and single quotes.
  bool ReadQuoted(char quote, OrderedJson& value) {
    std::string json = "\"";
    for (size_t i = 0; i < rest_.size(); ++i) {
      const char c = rest_[i];
      if (c == quote) {
        rest_.remove_prefix(i + 1);
        value = OrderedJson::parse(json + '"', nullptr, /*allow_exceptions=*/false);
        return value.is_string() || Stop(CallReading::kMalformed);
      }
      if (c == '\\' && i + 1 < rest_.size()) {
        json += rest_[++i] == '\'' ? std::string("'") : std::string{c, rest_[i]};
      } else if (c == '"' || static_cast<uint8_t>(c) < ' ') {
        const std::string escaped = JsonText(std::string(1, c));
        json += escaped.substr(1, escaped.size() - 2);
      } else {
        json += c;
      }
    }
    return Stop(CallReading::kUnfinished);
  }

  // Returns false without setting `state_` if no string starts here.
  bool ReadString(OrderedJson& value) {
    if (Take("\"")) return ReadQuoted('"', value);
    if (Take("'")) return ReadQuoted('\'', value);
    if (!Take(kGemmaQuote)) return false;
    const size_t end = rest_.find(kGemmaQuote);
    if (end == std::string_view::npos) return Stop(CallReading::kUnfinished);
    value = std::string(rest_.substr(0, end));
    rest_.remove_prefix(end + kGemmaQuote.size());
    return true;
  }

  bool ReadMember(OrderedJson& object, int depth) {
    OrderedJson quoted;
    std::string name;
    if (ReadString(quoted)) name = quoted.get<std::string>();
    if (!quoted.is_string() && !ReadBare(":{}<", name)) return false;
    if (std::ssize(object) == kMostJsonMembers) return Stop(CallReading::kMalformed);
    return Expect(":") && ReadValue(object[name], depth);
  }

  bool ReadValue(OrderedJson& value, int depth) {
    if (depth == kMostJsonDepth) return Stop(CallReading::kMalformed);
    if (const bool is_object = Take("{"); is_object || Take("[")) {
      const std::string_view close = is_object ? "}" : "]";
      value = is_object ? OrderedJson::object() : OrderedJson::array();
      if (Take(close)) return true;
      do {
        if (!(is_object ? ReadMember(value, depth + 1) : ReadValue(value.emplace_back(), depth + 1))) return false;
      } while (Take(","));
      return Expect(close);
    }
    std::string word;
    if (ReadString(value)) return true;
    if (!ReadBare(",{}[]<", word)) return false;
    // Some models write Python's literals, which their templates printed in training.
    word = word == "None" ? "null" : word == "True" ? "true" : word == "False" ? "false" : word;
    value = OrderedJson::parse(word, nullptr, /*allow_exceptions=*/false);
    return !value.is_discarded() || Stop(CallReading::kMalformed);
  }

  bool Add(ToolCall call, OrderedJson arguments) {
    if (arguments.is_string()) arguments = ParseJsonText(arguments.get<std::string>(), "").value_or(nullptr);
    if (!arguments.is_object() || call.name.empty()) return Stop(CallReading::kMalformed);
    call.arguments = JsonText(arguments);
    calls_.push_back(std::move(call));
    return true;
  }

  bool StartsStructure() {
    const std::string_view before = rest_;
    const bool starts = Take("{") || Take("[") || Stop(CallReading::kMalformed);
    rest_ = before;
    return starts;
  }

  bool ReadNamed(bool is_gemma) {
    ToolCall call;
    if ((is_gemma && !Expect("call:")) || !ReadBare("{[<\n", call.name)) return false;
    if (!is_gemma && Take(kMistralId) && !ReadBare("{[", call.id)) return false;
    if (!is_gemma) Take(kMistralArguments);
    OrderedJson arguments;
    return StartsStructure() && ReadValue(arguments, 0) && Add(std::move(call), std::move(arguments));
  }

  bool ReadDescribed() {
    OrderedJson value;
    if (!StartsStructure() || !ReadValue(value, 0)) return false;
    for (OrderedJson& call : value.is_array() ? value : OrderedJson::array({value})) {
      if (!call.is_object()) return Stop(CallReading::kMalformed);
      const auto text = [&](const char* key) { return call[key].is_string() ? call[key].get<std::string>() : ""; };
      const OrderedJson arguments = call.value("arguments", call.value("parameters", OrderedJson::object()));
      if (!Add({.name = text("name"), .id = text("id")}, arguments)) return false;
    }
    return !calls_.empty() || Stop(CallReading::kMalformed);
  }

  size_t size_;
  std::string_view rest_;
  CallReading::State state_ = CallReading::kComplete;
  std::vector<ToolCall> calls_;
};

constexpr std::string_view kAroundCalls = " \n";

// Returns the position of the opener, or of a prefix of it at the end of the text.
size_t WhereOpenerMayStart(std::string_view text, std::string_view opener) {
  if (const size_t at = text.find(opener); at != std::string_view::npos) return at;
  size_t at = text.size() - std::min(text.size(), opener.size());
  while (!opener.starts_with(text.substr(at))) ++at;
  return at;
}

}  // namespace

TextAndCalls CallSplitter::Push(std::string_view chunk) {
  held_ += chunk;
  const bool may_end_call = chunk.find_first_of("}]") != std::string_view::npos;
  return is_in_call_ && !may_end_call ? TextAndCalls() : Split(/*at_end=*/false);
}

// Returns false if it needs more text to decide. A marker that the reply's limit has cut is dropped.
bool CallSplitter::SkipCloser(bool at_end) {
  while (true) {
    held_.erase(0, held_.find_first_not_of(kAroundCalls));
    if (style_.closer.empty() || !held_.starts_with(style_.closer)) break;
    held_.erase(0, style_.closer.size());
  }
  const bool is_cut = style_.closer.starts_with(held_) || (style_.opener.starts_with(held_) && style_.opener != held_);
  if (is_cut && at_end) held_.clear();
  is_after_call_ = is_cut && !at_end;
  return !is_after_call_;
}

TextAndCalls CallSplitter::Split(bool at_end) {
  TextAndCalls out;
  const auto give = [&](size_t bytes) {
    out.text += held_.substr(0, bytes);
    held_.erase(0, bytes);
  };
  while (!is_after_call_ || SkipCloser(at_end)) {
    const size_t opener = WhereOpenerMayStart(held_, style_.opener), call = opener + style_.opener.size();
    const size_t blanks = std::string_view(held_).substr(0, opener).find_last_not_of(kAroundCalls) + 1;
    is_in_call_ = call <= held_.size();
    if (!is_in_call_) {
      give(at_end ? held_.size() : blanks);
      break;
    }
    CallReading reading = CallReader(std::string_view(held_).substr(call)).Read(style_.kind);
    if (reading.state == CallReading::kComplete) {
      give(blanks);
      held_.erase(0, call - blanks + reading.bytes);
      std::ranges::move(reading.calls, std::back_inserter(out.calls));
      is_in_call_ = false;
      is_after_call_ = true;
    } else if (reading.state == CallReading::kMalformed || at_end) {
      give(call);
    } else {
      give(blanks);
      break;
    }
  }
  return out;
}

}  // namespace gemcut
