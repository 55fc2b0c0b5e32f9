#include "runtime/text/toolcalls/tool_style.h"

#include <algorithm>

#include "absl/strings/ascii.h"

namespace gemcut {

const ToolStyle* ToolStyleOf(std::string_view chat_template) {
  static constexpr ToolStyle kStyles[] = {{ToolStyle::kGemma, "<|tool_call>", "<tool_call|>"},
                                          {ToolStyle::kQwen, "<tool_call>", "</tool_call>"},
                                          {ToolStyle::kMistralList, "[TOOL_CALLS]"},
                                          {ToolStyle::kMistralNamed, "[TOOL_CALLS]"},
                                          {ToolStyle::kMistralWithId, "[TOOL_CALLS]"}};
  const auto has = [&](std::string_view text) { return chat_template.find(text) != std::string_view::npos; };
  if (has("<|tool_call>")) return &kStyles[ToolStyle::kGemma];
  if (has("<tool_call>")) return has("<function=") ? &kDescribedTools : &kStyles[ToolStyle::kQwen];
  if (!has("[TOOL_CALLS]")) return &kDescribedTools;
  if (has(kMistralId)) return &kStyles[ToolStyle::kMistralWithId];
  return &kStyles[has(kMistralArguments) ? ToolStyle::kMistralNamed : ToolStyle::kMistralList];
}

bool IsToolName(std::string_view name) {
  const auto is_plain = [](char c) { return absl::ascii_isalnum(c) || c == '_' || c == '-' || c == '.'; };
  return !name.empty() && name.size() <= kLongestToolName && std::ranges::all_of(name, is_plain);
}

bool IsCallId(std::string_view id) {
  return id.size() == kCallIdLength && std::ranges::all_of(id, absl::ascii_isalnum);
}

std::string CallIdFrom(uint64_t bits) {
  constexpr std::string_view kDigits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
  std::string id;
  for (; id.size() < kCallIdLength; bits /= kDigits.size()) id += kDigits[bits % kDigits.size()];
  return id;
}

}  // namespace gemcut
