#include "runtime/platform/options.h"

#include <atomic>

#include "runtime/platform/status.h"

namespace gemcut {
namespace {

std::atomic<FrontEnd> current_front_end = FrontEnd::kC;

struct OptionNames {
  std::string_view flag, c = {}, go = {};
  bool is_compile_flag = false;
};

// No other string in the runtime spells a flag.
OptionNames NamesOfOption(Option option) {
  switch (option) {
      // clang-format off
    case Option::kChatTemplate:         return {"--chat-template", "chat_template", "ChatTemplate"};
    case Option::kContextSize:          return {"--ctx-size", "context_size", "ContextSize"};
    case Option::kDevice:               return {"--device", "device", "Device"};
    case Option::kKvMemory:             return {"--kv-memory", "kv_memory", "KVMemory"};
    case Option::kParallel:             return {"--parallel", "parallel", "Parallel"};
    case Option::kThreads:              return {"--threads", "threads", "Threads"};
    case Option::kSessionsOnly:         return {"", "sessions_only", "SessionsOnly"};
    case Option::kChunk:                return {"--chunk"};
    case Option::kGpuMemory:            return {"--gpu-memory"};
    case Option::kHost:                 return {"--host"};
    case Option::kPort:                 return {"--port"};
    case Option::kQueue:                return {"--queue"};
    case Option::kCompileCpu:           return {.flag = "--cpu", .is_compile_flag = true};
    case Option::kCompileDevice:        return {.flag = "--device", .is_compile_flag = true};
    case Option::kCompileKv:            return {.flag = "--kv", .is_compile_flag = true};
    case Option::kCompileLoraRank:      return {.flag = "--lora-rank", .is_compile_flag = true};
    case Option::kCompileProfile:       return {.flag = "--profile", .is_compile_flag = true};
    case Option::kCompileRandomWeights: return {.flag = "--random-weights", .is_compile_flag = true};
      // clang-format on
  }
  Bug("an option has no name");
}

}  // namespace

void SetFrontEnd(FrontEnd front_end) { current_front_end = front_end; }

bool IsCommandLine() { return current_front_end == FrontEnd::kCommandLine; }

std::string OptionName(Option option) {
  const OptionNames names = NamesOfOption(option);
  if (IsCommandLine() || names.c.empty()) return std::string(names.flag);
  return Cat("`", current_front_end == FrontEnd::kGo ? names.go : names.c, "`");
}

std::string OptionSetTo(Option option, std::string_view value) {
  const OptionNames names = NamesOfOption(option);
  if (IsCommandLine()) return Cat(names.flag, " ", value);
  if (names.is_compile_flag) return Cat("`gemcut compile ", names.flag, " ", value, "`");
  if (current_front_end == FrontEnd::kGo) return Cat("`", names.go, ": \"", value, "\"`");
  return Cat("`", names.c, "=\"", value, "\"`");
}

std::string UseCpuRemedy() { return Cat("use ", OptionSetTo(Option::kDevice, "cpu")); }

std::string GpuMemoryRemedy() {
  const std::string context = OptionName(Option::kContextSize);
  if (!IsCommandLine()) return Cat("close other programs, or lower ", context);
  return Cat("close other programs, lower ", context, ", or give ", OptionName(Option::kGpuMemory));
}

}  // namespace gemcut
