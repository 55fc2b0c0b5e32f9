#include "tools/gemcut-compile/built_in.h"

#include <zstd.h>

#include "absl/strings/escaping.h"
#include "absl/strings/substitute.h"
#include "runtime/built_in/bundle.h"
#include "runtime/platform/temporary_folder.h"
#include "tools/driver/probe_artifact.h"
#include "tools/gemcut-compile/self_test.h"

namespace gemcut {
namespace {

constexpr int kCompressionLevel = 12;  // Higher ones take seconds of every build.
constexpr int kWindowLog = 25;

constexpr char kSource[] = R"(// Written by gemcut-compile --built-in.
#include "runtime/built_in/bundle.h"

namespace gemcut::built_in {

constexpr File kFiles[] = {
$0};
constexpr char kCompressed[] = "$1";
const Bundle kBundle = {kFiles, {kCompressed, sizeof kCompressed - 1}};

}  // namespace gemcut::built_in
)";

std::string Compress(const std::string& bytes) {
  const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(), ZSTD_freeCCtx);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, kCompressionLevel);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_windowLog, kWindowLog);
  std::string compressed(ZSTD_compressBound(bytes.size()), '\0');
  const size_t size = ZSTD_compress2(context.get(), compressed.data(), compressed.size(), bytes.data(), bytes.size());
  GEMCUT_CHECK(ZSTD_isError(size) == 0);
  return compressed.substr(0, size);
}

}  // namespace

absl::Status WriteBuiltIn(const std::filesystem::path& source) {
  std::string all, table;
  const auto add = [&](std::string_view name, std::string_view bytes) {
    table += Cat("    {\"", name, "\", ", all.size(), ", ", bytes.size(), "},\n");
    all += bytes;
  };
  ASSIGN_OR_RETURN(const auto folder, TemporaryFolder::Create());
  const std::filesystem::path artifact = *folder / "artifact";
  const auto add_artifact = [&](std::string_view name) {
    ASSIGN_OR_RETURN(const auto file, MappedFile::Open(artifact));
    add(name, AsText(file->bytes()));
    return absl::OkStatus();
  };

  const std::vector<cpu::Target> cpus = cpu::HostArchitectureTargets();
  ASSIGN_OR_RETURN(const KnownResults known, CompileSelfTest(cpus, artifact));
  RETURN_IF_ERROR(add_artifact(built_in::kSelfTest));
  add(built_in::kSelfTestCases, known.cases);
  add(built_in::kSelfTestResults, AsText(std::as_bytes(std::span(known.results))));
  RETURN_IF_ERROR(CompileProbes({"vulkan", "metal", "cpu"}, cpus, artifact));
  RETURN_IF_ERROR(add_artifact(built_in::kProbes));
  for (const cpu::Target& target : cpus) {
    RETURN_IF_ERROR(CompileProbes({"cpu"}, {target}, artifact));
    RETURN_IF_ERROR(add_artifact(Cat(built_in::kProbes, "-", target.name)));
  }
  return WriteFile(source, AsBytes(absl::Substitute(kSource, table, absl::CEscape(Compress(all)))));
}

}  // namespace gemcut
