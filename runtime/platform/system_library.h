// Functions of libraries that only some systems have.
#pragma once

namespace gemcut {

// Loads the library if it exists, and then finds a symbol in it or in what it has loaded. Null if there is none.
void* FindSystemSymbol(const char* library, const char* name);

// Loads a library for good, without showing its symbols to the rest of the process. Null if it cannot. On Windows, it
// must lie beside the program or DLL that this code is in.
void* OpenPrivateLibrary(const char* file);

// Finds a symbol in such a library. Null if there is none.
void* FindSymbol(void* library, const char* name);

}  // namespace gemcut
