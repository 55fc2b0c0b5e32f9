// Follows images and sounds through a chat template. A template sees only a part's type, and writes a marker for it.
#pragma once

#include <vector>

#include "runtime/text/chat/chat_template.h"
#include "runtime/text/chat/values.h"

namespace gemcut::chat {

// Numbers the parts whose types have markers, in order, so that a repair may move them.
void NumberMedia(List& messages, const MediaMarkers& markers);

bool HasMedia(const Value& content);

// The numbered parts of the messages, in order.
List MediaIn(const List& messages);

// Joins each run of text parts into one, with `separator` between them.
List JoinTextRuns(const List& parts, std::string_view separator);

// Turns each medium into its marker, as trusted text. A content that is then all text becomes a string.
void WriteMarkers(List& messages, const MediaMarkers& markers);

// The number of the medium that each marker in `prompt` stands for. As in transformers, the markers of one type take
// the media of that type in order. Throws unless each medium has exactly one.
std::vector<size_t> MatchMarkers(const Text& prompt, const List& media, const MediaMarkers& markers);

}  // namespace gemcut::chat
