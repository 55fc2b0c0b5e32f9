// The names of the options that the runtime's errors and notices mention. Each front end has its own name for one.
#pragma once

#include <string>
#include <string_view>

namespace gemcut {

enum class FrontEnd { kC, kGo, kCommandLine };  // Python uses C's names.

// Applies to the whole process, because messages are also made on the runtime's own threads. The default is kC.
void SetFrontEnd(FrontEnd front_end);
bool IsCommandLine();

enum class Option {
  // Every front end has these.
  kChatTemplate,
  kContextSize,
  kDevice,
  kKvMemory,
  kParallel,
  kThreads,
  // Only the library has this.
  kSessionsOnly,
  // Only the command line has these, so a message that the library can give mentions them only if IsCommandLine().
  kChunk,
  kGpuMemory,
  kHost,
  kPort,
  kQueue,
  // These are flags of `gemcut compile`. The library names that command with them.
  kCompileCpu,
  kCompileDevice,
  kCompileKv,
  kCompileLoraRank,
  kCompileProfile,
  kCompileRandomWeights,
};

// Such as --ctx-size, `context_size` or `ContextSize`.
std::string OptionName(Option option);
// Such as --device cpu, `device="cpu"` or `Device: "cpu"`.
std::string OptionSetTo(Option option, std::string_view value);

// Remedies that many messages share.
std::string UseCpuRemedy();
std::string GpuMemoryRemedy();

}  // namespace gemcut
