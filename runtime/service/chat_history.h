// Turns a request's messages into those that chat templates are written for.
#pragma once

#include <set>

#include "runtime/service/media_parts.h"

namespace gemcut::service {

inline OrderedJson TextPart(OrderedJson text) { return {{"type", "text"}, {"text", std::move(text)}}; }

// Every message gets content: a string, or a list of texts, media and perhaps a thought. A medium's part
// keeps only its type, and its data goes to `media`. A call's arguments become an object
// if they are the JSON of one. Its id becomes nine letters or digits, and is added to `call_ids`.
OrderedJson ReadHistory(const Field& messages, const ChatTemplate& chat, std::set<std::string>& call_ids,
                        MediaParts& media);

}  // namespace gemcut::service
