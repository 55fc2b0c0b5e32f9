// Repairs that make a conversation acceptable to a strict template. None loses system, user or tool text. None moves
// text to an earlier turn, so each turn's prompt still extends the previous one.
#pragma once

#include <bitset>

#include "runtime/text/chat/values.h"

namespace gemcut::chat {

// Ordered from the least invasive. docs/chat-templates.md describes each.
enum Repair : uint8_t {
  kJoinParts,
  kWrapArguments,
  kQuoteStrayResults,
  kJoinRuns,
  kQuoteLaterSystem,
  kFillOrDropEmpty,
  kCloseInterruptedTurns,
  kSplitCalls,
  kFoldSystem,
  kQuoteTools,
  kOpenWithUser,
  kMakeParts,
  kRepairCount
};
using Repairs = std::bitset<kRepairCount>;

List Repaired(List messages, Repairs repairs);

}  // namespace gemcut::chat
