#include "runtime/platform/program.h"

namespace gemcut {

std::vector<std::string> StartProgram(int argc, char** argv) { return {argv, argv + argc}; }

std::string_view NullDeviceName() { return "/dev/null"; }

}  // namespace gemcut
