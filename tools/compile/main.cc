// gemcut-compile: the part of gemcut that links LLVM. The gemcut program runs it when a model needs compiling.
#include <CLI/CLI.hpp>
#include <cstdio>

#include "backends/cpu/target.h"
#include "runtime/platform/interrupt.h"
#include "tools/compile/compile_checkpoint.h"
#include "tools/compile/self_test.h"
#include "tools/terminal/format.h"
#include "tools/terminal/progress_bar.h"

namespace {

void Say(std::string_view message) { std::fputs(gemcut::Cat(gemcut::Printable(message), "\n").c_str(), stderr); }

int Fail(std::string_view message, int exit_status) {
  Say(gemcut::Cat("gemcut: error: ", message));
  return exit_status;
}

}  // namespace

int main(int argc, char** argv) {
  gemcut::CatchInterrupts();
  gemcut::CompileRequest request;
  CLI::App app("Compiles a GGUF file or a Hugging Face folder into an artifact");
  bool is_self_test = false;
  CLI::Option_group& source = *app.add_option_group("Source");
  source.add_option("CHECKPOINT", request.checkpoint);
  source.add_flag("--self-test", is_self_test,
                  "Compile small cases instead, and write their right results to OUTPUT.json");
  source.require_option(1);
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
  app.add_option("--quantize", request.quantize, "Round float weights")->check(CLI::IsMember({"q8_0", "q4_0"}));
  app.add_option("--kv", request.kv, "The KV cache's type")->check(CLI::IsMember({"f16", "f32", "int8", "fp8"}));
  app.add_option("--draft", request.assistant, "The checkpoint of the model's assistant");
  app.add_option("--dump-ir", request.dump_folder, "A folder for the IR after each stage");
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& help) {
    return app.exit(help);
  } catch (const CLI::ParseError& error) {
    return Fail(gemcut::Cat(error.what(), "; see `gemcut compile --help`"), 2);
  }

  gemcut::ProgressBar bar("compiling", gemcut::ProgressBar::Unit::kBytes);
  const absl::Status status =
      is_self_test
          ? gemcut::CompileSelfTest(request.devices, request.output)
          : gemcut::CompileCheckpoint(
                request, {.note = Say, .progress = [&](uint64_t done, uint64_t total) { bar.Update(done, total); }});
  bar.Clear();
  if (absl::IsCancelled(status)) return 130;
  return status.ok() ? 0 : Fail(std::string(status.message()), 1);
}
