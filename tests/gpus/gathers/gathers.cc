// Preloaded under lavapipe on an AVX2 processor, in place of LLVM's function that names it.
//
// Where LLVM thinks gathers slow, as on AMD's Zen 3, it expands each into branches, in a time that grows with the
// square of their number. A shader then takes several times as long to compile.
#include <string_view>

namespace llvm {

struct StringRef {
  const char* data;
  size_t size;
};

namespace sys {

StringRef getHostCPUName() {
  constexpr std::string_view kFirstWithFastGathers = "skylake";
  return {kFirstWithFastGathers.data(), kFirstWithFastGathers.size()};
}

}  // namespace sys
}  // namespace llvm
