// What the standard streams are connected to.
#pragma once

#include <cstdio>

namespace gemcut {

bool IsTerminal(std::FILE* stream);

// In columns. 80 where the stream does not say.
int TerminalWidth(std::FILE* stream);

}  // namespace gemcut
