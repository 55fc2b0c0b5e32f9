// The committed artifact of format version 1, which lets the runtime be tested without the compiler.
#pragma once

#include <cstring>

#include "runtime/artifact/artifact.h"
#include "runtime/platform/cpu.h"
#include "tests/support/testing.h"

namespace gemcut {

inline std::string Contents(const std::filesystem::path& path) {
  return std::string(AsText(Must(MappedFile::Open(path))->bytes()));
}

inline std::filesystem::path OldArtifactPath() { return Fixture("artifacts/gemma2-v1.gemcut"); }
inline std::shared_ptr<const Artifact> OldArtifact() { return Must(Artifact::Open(OldArtifactPath())); }
inline const schema::Target& TargetOf(const Artifact& artifact) { return *artifact.manifest().targets()->Get(0); }

// A copy of `bytes` with `value` written at `offset`.
template <typename T>
std::string Patched(std::string bytes, size_t offset, const T& value) {
  GEMCUT_CHECK(offset + sizeof value <= bytes.size());
  std::memcpy(bytes.data() + offset, &value, sizeof value);
  return bytes;
}

}  // namespace gemcut

#define SKIP_UNLESS_OLD_ARTIFACT_RUNS() \
  if (::gemcut::HostArchitecture() != "x86_64") GTEST_SKIP() << "the artifact's kernels are for x86-64"
