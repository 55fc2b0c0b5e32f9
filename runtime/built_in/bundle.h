// The files that `gemcut-compile --built-in` makes at build time, as the source that it writes defines them.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>

namespace gemcut::built_in {

struct File {
  std::string_view name;
  size_t offset, size;  // Once decompressed.
};

struct Bundle {
  std::span<const File> files;  // In order. None if gemcut was built without its compiler.
  std::string_view compressed;  // One Zstandard frame, since the files have much in common.
};

extern const Bundle kBundle;

// See tools/gemcut-compile/self_test.h.
inline constexpr std::string_view kSelfTest = "self-test";
inline constexpr std::string_view kSelfTestCases = "self-test.json";
inline constexpr std::string_view kSelfTestResults = "self-test.f32";

// The probes for Vulkan and every CPU. "probes-NAME" has those of the CPU target NAME alone.
inline constexpr std::string_view kProbes = "probes";

}  // namespace gemcut::built_in
