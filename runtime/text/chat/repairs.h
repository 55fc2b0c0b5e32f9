// The changes that make a conversation fit a strict template. None loses text of the system, the user or a tool, and
// none moves a text to an earlier turn, so that each turn's prompt begins as the last one did.
#pragma once

#include <bitset>

#include "runtime/text/chat/values.h"

namespace gemcut::chat {

// The mildest first. docs/chat-templates.md describes each.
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
