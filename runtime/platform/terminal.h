// What the standard streams are connected to.
#pragma once

#include <chrono>
#include <cstdio>
#include <string>

#include "runtime/platform/status.h"

namespace gemcut {

bool IsTerminal(std::FILE* stream);

// Whether `stream` is a terminal that understands escape sequences.
bool TerminalTakesEscapes(std::FILE* stream);

// Returns the width in columns, or 80 if the stream does not say.
int TerminalWidth(std::FILE* stream);

// Whether reading standard input would return, with data or at its end, within `patience`.
bool StandardInputIsReady(std::chrono::milliseconds patience);

// Reads standard input to its end, refusing more than `limit` bytes. Empty if it is closed.
absl::StatusOr<std::string> ReadStandardInput(size_t limit);

}  // namespace gemcut
