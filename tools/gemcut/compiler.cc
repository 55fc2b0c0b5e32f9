#include "tools/gemcut/compiler.h"

#include "ir/encodings/mixes.h"
#include "runtime/artifact/adapter.h"
#include "runtime/artifact/format.h"
#include "runtime/platform/cpu.h"
#include "runtime/platform/file_stamp.h"
#include "runtime/platform/sizes.h"
#include "runtime/platform/temporary_folder.h"
#include "tools/gemcut/compiler_process.h"

namespace gemcut::cli {
namespace {

namespace fs = std::filesystem;

// Returns a form of the path that does not look like a flag.
std::string AsArgument(const fs::path& path) { return (path.string().starts_with('-') ? "." / path : path).string(); }

}  // namespace

std::vector<std::string> CompileFlags(const ModelOptions& options) {
  std::vector<std::string> flags;
  const auto add = [&](const char* flag, const std::string& value) {
    if (!value.empty()) flags.insert(flags.end(), {flag, value});
  };
  add("--device", options.device);
  add("--gpu-layers", options.gpu_layers ? Cat(*options.gpu_layers) : "");
  add("--gpu-expert-layers", options.gpu_expert_layers ? Cat(*options.gpu_expert_layers) : "");
  add("--cpu", options.cpu);
  add("--profile", AsArgument(options.profile));
  // The flags are the cache's key, so a number has one spelling. The compiler reports what is wrong as it was given.
  const std::optional<double> bits = ParseBits(options.quantize);
  const int64_t size = ParseBytes(options.size).value_or(0);
  add("--quantize", bits && FaultInQuantize(options.quantize).empty() ? Cat(*bits) : options.quantize);
  add("--size", size > 0 ? Cat(size) : options.size);
  add("--calibrate", AsArgument(options.calibrate));
  add("--kv", options.kv);
  if (options.without_dense) flags.emplace_back("--without-dense");
  if (options.random_weights) flags.emplace_back("--random-weights");
  add("--draft", AsArgument(options.draft));
  if (options.stores_lora) add("--lora", AsArgument(options.lora));
  add("--lora-rank", options.lora_rank == 0 ? "" : Cat(SlotRankFor(options.lora_rank)));
  add("--mmproj", AsArgument(options.mmproj));
  if (options.text_only) flags.emplace_back("--text-only");
  add("--tower", options.tower);
  add("--defaults", AsArgument(options.defaults_file));
  add("--dump-ir", AsArgument(options.dump_ir));
  add("--layers", options.dump_layers);
  add("--compile-from", AsArgument(options.compile_from));
  add("--compile-to", options.compile_to);
  return flags;
}

absl::StatusOr<std::string> CompilerIdentity(const ModelOptions& options) {
  ASSIGN_OR_RETURN(const fs::path compiler, FindCompiler());
  const FileStamp stamp = FileStamp::Of(compiler).value_or(FileStamp());
  // The inode and ctime are ignored, because they differ between containers of one image.
  std::error_code ignored;
  std::string identity = Cat(fs::canonical(compiler, ignored), " ", stamp.size, " ", stamp.modified);
  if (options.cpu.empty() || options.cpu.find("native") != std::string::npos) identity += " " + HostCpuSignature();
  // A name that is not a file is a built-in profile, or an error that the compiler reports.
  for (const std::string& name : {options.profile, options.calibrate}) {
    if (const auto file = MappedFile::Open(name); file.ok()) identity += Cat(" ", Checksum((*file)->bytes()));
  }
  return identity;
}

absl::StatusOr<std::string> RunCompiler(const fs::path& checkpoint, const ModelOptions& options,
                                        const fs::path& output) {
  constexpr size_t kMostInputsBytes = size_t{8} << 20;
  ASSIGN_OR_RETURN(const auto scratch, TemporaryFolder::Create());
  const fs::path inputs = *scratch / "inputs";
  std::vector<std::string> arguments = CompileFlags(options);
  arguments.insert(arguments.begin(),
                   {AsArgument(checkpoint), "-o", AsArgument(output), "--inputs", AsArgument(inputs)});
  RETURN_IF_ERROR(CallCompiler(checkpoint.string(), std::move(arguments)));
  return ReadFile(inputs, kMostInputsBytes);
}

// The request goes as CBOR, in which a path need not be UTF-8.
absl::StatusOr<nlohmann::json> RunDebugTask(const verify::Request& request) {
  ASSIGN_OR_RETURN(const auto scratch, TemporaryFolder::Create());
  const fs::path asked = *scratch / "request", report = *scratch / "report";
  const std::vector<uint8_t> encoded = nlohmann::json::to_cbor(request);
  RETURN_IF_ERROR(WriteFile(asked, std::as_bytes(std::span(encoded))));
  RETURN_IF_ERROR(CallCompiler("verifying", {"--verify", AsArgument(asked), "-o", AsArgument(report)}));
  ASSIGN_OR_RETURN(const auto file, MappedFile::Open(report));
  return nlohmann::json::parse(AsText(file->bytes()));
}

}  // namespace gemcut::cli
