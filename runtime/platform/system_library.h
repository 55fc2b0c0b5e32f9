// Functions of libraries that only some systems have.
#pragma once

namespace gemcut {

// Loads the library if it exists, and then finds a symbol in it or in what it has loaded. Null if there is none.
void* FindSystemSymbol(const char* library, const char* name);

}  // namespace gemcut
