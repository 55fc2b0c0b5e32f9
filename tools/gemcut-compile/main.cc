// gemcut-compile: the part of gemcut that links LLVM. The gemcut program runs it when a model needs compiling
// or verifying.
#include <CLI/CLI.hpp>
#include <cstdio>

#include "backends/cpu/simd/target.h"
#include "ir/encodings/mixes.h"
#include "runtime/platform/file.h"
#include "runtime/platform/interrupt.h"
#include "runtime/platform/options.h"
#include "runtime/platform/process.h"
#include "runtime/platform/sizes.h"
#include "tools/debug/values/first_difference.h"
#include "tools/debug/values/trace.h"
#include "tools/debug/verify/verify.h"
#include "tools/driver/compile_checkpoint.h"
#include "tools/driver/compile_module.h"
#include "tools/driver/probe_artifact.h"
#include "tools/driver/quantization.h"
#include "tools/driver/run_passes.h"
#include "tools/gemcut-compile/built_in.h"
#include "tools/terminal/arguments.h"
#include "tools/terminal/format.h"
#include "tools/terminal/progress_bar.h"

namespace {

void Say(std::string_view message) { std::fputs(gemcut::Cat(gemcut::Printable(message), "\n").c_str(), stderr); }

int Fail(std::string_view message, int exit_status) {
  Say(gemcut::Cat("gemcut: error: ", message));
  return exit_status;
}

// Parses a list such as "3,5-7". Returns an error message, or "" on success.
std::string ParseLayers(const std::string& list, std::set<int64_t>& layers) {
  constexpr int64_t kMostLayers = 1 << 16;
  for (const absl::string_view range : absl::StrSplit(list, ',')) {
    const std::vector<absl::string_view> ends = absl::StrSplit(range, '-');
    int64_t first = 0, last = 0;
    if (ends.size() > 2 || !absl::SimpleAtoi(ends.front(), &first) || !absl::SimpleAtoi(ends.back(), &last) ||
        first > last || last > kMostLayers) {
      return gemcut::Cat("\"", range, "\" is no layer or range; write them as in 3,5-7");
    }
    while (first <= last) layers.insert(first++);
  }
  return "";
}

absl::Status VerifyInto(const std::string& output, const std::string& request_file) {
  ASSIGN_OR_RETURN(const auto file, gemcut::MappedFile::Open(request_file));
  gemcut::verify::Request request;
  try {
    request = nlohmann::json::from_cbor(gemcut::AsText(file->bytes()));
  } catch (const nlohmann::json::exception&) {
    return gemcut::Invalid(request_file, " is no request of this version; use `gemcut verify` from the same folder");
  }
  using enum gemcut::verify::Task;
  gemcut::ProgressBar bar(request.task == kVerify ? "verifying" : "running");
  const auto progress = [&](uint64_t done, uint64_t total) { bar.Update(done, total); };
  ASSIGN_OR_RETURN(const nlohmann::json report, request.task == kDiff    ? gemcut::values::FirstDifference(request)
                                                : request.task == kTrace ? gemcut::values::Trace(request, progress)
                                                                         : Verify(request, {.progress = progress}));
  return gemcut::WriteFile(output,
                           gemcut::AsBytes(report.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace)));
}

absl::Status Probes(const gemcut::CompileRequest& request) {
  ASSIGN_OR_RETURN(const auto cpus, gemcut::cpu::FindTargets(gemcut::CpuFor(request.cpu, {})));
  return gemcut::CompileProbes(request.devices, cpus, request.output);
}

absl::Status Compile(const gemcut::CompileRequest& request) {
  using Unit = gemcut::ProgressBar::Unit;
  std::optional<gemcut::ProgressBar> bar;
  std::string stage;
  const auto show = [&](std::string_view now, uint64_t done, uint64_t total, Unit unit) {
    if (!bar || now != stage) bar.emplace(stage = now, unit);
    bar->Update(done, total);
  };
  const auto note = [&](const std::string& text) {
    bar.reset();
    Say(text);
  };
  return CompileCheckpoint(
      request,
      {.note = note,
       .progress = [&](uint64_t done, uint64_t total) { show("compiling", done, total, Unit::kBytes); },
       .quantizing = [&](std::string_view now, int64_t done, int64_t total) { show(now, done, total, Unit::kItems); }});
}

}  // namespace

int main(int argc, char** argv) {
  gemcut::SetFrontEnd(gemcut::FrontEnd::kCommandLine);
  gemcut::CatchInterrupts();
  gemcut::CompileRequest request;
  CLI::App app("Compiles a GGUF file or a Hugging Face folder into an artifact", "gemcut-compile");
  bool is_built_in = false, is_probes = false;
  std::string to_verify;
  CLI::Option_group& source = *app.add_option_group("Source");
  source.add_option("CHECKPOINT", request.checkpoint);
  source.add_flag("--built-in", is_built_in, "Write the self-test and the probes as C++ for the runtime instead");
  source.add_flag("--probes", is_probes, "Compile the kernels that measure a device's ceilings instead");
  source.add_option("--verify", to_verify,
                    "Do what `gemcut verify`, `diff` or `inspect` asks in this file, and write its report");
  source.require_option(1);
  app.set_version_flag("--version", "gemcut-compile " GEMCUT_VERSION);
  app.add_option("-o,--output", request.output, "The artifact to write")->required();
  app.add_option("--device", request.devices, "What will run it, or several with commas, the preferred first")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(CLI::IsMember({"cpu", "vulkan", "metal"}));
  app.add_option("--gpu-layers", request.gpu_layers,
                 "Leave the CPU the later layers, and tables that are only looked up")
      ->check(CLI::NonNegativeNumber);
  app.add_option("--gpu-expert-layers", request.gpu_expert_layers, "Leave the CPU the experts of later layers")
      ->check(CLI::NonNegativeNumber);
  app.add_option("--cpu", request.cpu, "The instruction set, or several with commas")
      ->check([](const std::string& names) { return std::string(gemcut::cpu::FindTargets(names).status().message()); });
  app.add_option("--profile", request.profile, "default, precise, qat-prefill or a JSON file");
  app.add_option("--quantize", request.quantize, "Round float weights")->check([](const std::string& text) {
    return gemcut::FaultInQuantize(text);
  });
  app.add_option("--size", "Quantize so that the artifact is no larger")
      ->excludes("--quantize")
      ->check([&](const std::string& text) {
        request.size = gemcut::ParseBytes(text).value_or(0);
        return request.size > 0 ? "" : gemcut::Cat("\"", text, "\" is no size; write it as in 3GB or 750MB");
      });
  app.add_option("--calibrate", request.calibration_file, "Text to calibrate on");
  app.add_option("--kv", request.kv, "The KV cache's type")->check(CLI::IsMember({"f16", "f32", "int8", "fp8"}));
  app.add_option("--draft", request.assistant, "The checkpoint of the model's assistant");
  app.add_option("--mmproj", request.mmproj, "A GGUF file with the model's towers");
  app.add_flag("--text-only", request.text_only, "Leave out the towers")->excludes("--mmproj");
  app.add_flag("--without-dense", request.without_dense, "Accept an EmbeddingGemma that lacks its Dense modules");
  app.add_flag("--random-weights", request.random_weights, "Read no weights, and have the loader generate them")
      ->excludes("--draft", "--calibrate");
  app.add_option("--lora", request.adapter, "A LoRA adapter to store with the model")->excludes("--random-weights");
  app.add_option("--lora-rank", request.adapter_rank, "Leave room for adapters of this rank")
      ->check(CLI::IsMember({16, 32, 64, 128, 256, 512}))
      ->excludes("--lora");
  app.add_option("--defaults", request.defaults_file, "A file from `gemcut compile`, with the settings to store");
  app.add_option("--inputs", request.inputs_file, "A file for the list of those that were read or looked for");
  app.add_flag_callback("--end-with-parent", gemcut::EndWithParent, "Stop when standard input closes");
  app.add_option("--dump-ir", request.dump_folder, "A folder for the IR after each stage");
  app.add_option("--layers", "Dump only these layers of the graph")->check([&](const std::string& list) {
    return ParseLayers(list, request.dump_layers);
  });
  app.add_option("--compile-from", request.first_dump, "A dump of the graph to go on from");
  app.add_option("--tower", request.tower, "Dump this tower, and not the text model")
      ->check(CLI::IsMember({"vision", "audio"}))
      ->excludes("--compile-from");
  app.add_option("--compile-to", request.last_stage, "The stage to stop after")->check([](const std::string& name) {
    return std::string(gemcut::CheckStageName(name).message());
  });
  try {
    gemcut::ParseVerbatim(app, {argv, argv + argc});
  } catch (const CLI::Success& help) {
    return app.exit(help);
  } catch (const CLI::ParseError& error) {
    return Fail(gemcut::Cat(error.what(), "; see `gemcut compile --help`"), 2);
  }

  request.has_own_devices = app.count("--device") != 0;
  if (!request.calibration_file.empty() && !gemcut::Calibrates(request) && request.first_dump.empty()) {
    return Fail("nothing would use the text of --calibrate; leave it out, or give --size, or bits as in --quantize 4.5",
                2);
  }

  const absl::Status status = is_built_in          ? gemcut::WriteBuiltIn(request.output)
                              : is_probes          ? Probes(request)
                              : !to_verify.empty() ? VerifyInto(request.output, to_verify)
                                                   : Compile(request);
  if (absl::IsCancelled(status)) return 130;
  return status.ok() ? 0 : Fail(std::string(status.message()), 1);
}
