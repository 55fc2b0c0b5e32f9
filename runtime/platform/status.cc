#include "runtime/platform/status.h"

#include <cstdio>
#include <cstdlib>

namespace gemcut {

void Bug(std::string_view what) {
  std::fputs(Cat("gemcut: internal error: ", what, "; please report it\n").c_str(), stderr);
  std::abort();
}

}  // namespace gemcut
