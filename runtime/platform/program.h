// What a program needs before it reads its arguments or prints anything.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gemcut {

// Makes the standard streams carry bytes unchanged, and the terminal show UTF-8. Returns the arguments in UTF-8.
std::vector<std::string> StartProgram(int argc, char** argv);

// What a shell calls the file that is always empty.
std::string_view NullDeviceName();

}  // namespace gemcut
