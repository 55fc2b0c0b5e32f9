// The ways in which model families write a call to a tool.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace gemcut {

struct ToolStyle {
  enum Kind : uint8_t {
    kGemma,         // <|tool_call>call:NAME{city:<|"|>Oslo<|"|>}<tool_call|>
    kQwen,          // <tool_call>{"name": "NAME", "arguments": {"city": "Oslo"}}</tool_call>
    kMistralList,   // [TOOL_CALLS][{"name": "NAME", "arguments": {"city": "Oslo"}, "id": "..."}]
    kMistralNamed,  // [TOOL_CALLS]NAME[ARGS]{"city": "Oslo"}
    kMistralWithId  // [TOOL_CALLS]NAME[CALL_ID]...[ARGS]{"city": "Oslo"}
  };
  Kind kind;
  std::string_view opener, closer = {};
};

// For a model that has no style of its own, or an unknown one. The prompt teaches it this one.
inline constexpr ToolStyle kDescribedTools = {ToolStyle::kQwen, "<tool_call>", "</tool_call>"};

inline constexpr std::string_view kGemmaQuote = "<|\"|>";
inline constexpr std::string_view kMistralId = "[CALL_ID]", kMistralArguments = "[ARGS]";

// Every marker that a call may contain. A vocabulary usually has one token for each marker of its style.
inline constexpr std::string_view kToolMarkers[] = {"<|tool_call>", "<tool_call|>", kGemmaQuote, "<tool_call>",
                                                    "</tool_call>", "[TOOL_CALLS]", kMistralId,  kMistralArguments};

// Detects the style in which a chat template renders calls. Returns kDescribedTools if it is unknown.
const ToolStyle* ToolStyleOf(std::string_view chat_template);

inline constexpr size_t kLongestToolName = 128;
bool IsToolName(std::string_view name);

// Mistral's templates accept only ids of nine letters or digits.
inline constexpr int kCallIdLength = 9;
bool IsCallId(std::string_view id);
std::string CallIdFrom(uint64_t bits);

}  // namespace gemcut
