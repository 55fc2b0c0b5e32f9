#include "runtime/platform/options.h"

#include <gmock/gmock.h>

#include "absl/cleanup/cleanup.h"

namespace gemcut {
namespace {

std::vector<std::string> PhrasesFor(FrontEnd front_end) {
  SetFrontEnd(front_end);
  const absl::Cleanup restore = [] { SetFrontEnd(FrontEnd::kC); };
  return {UseCpuRemedy(), OptionSetTo(Option::kCompileKv, "f32"), GpuMemoryRemedy()};
}

TEST(Options, EachFrontEndGetsRemediesThatItsUserCanTake) {
  EXPECT_THAT(PhrasesFor(FrontEnd::kCommandLine),
              testing::ElementsAre("use --device cpu", "--kv f32",
                                   "close other programs, lower --ctx-size, or give --gpu-memory"));
  EXPECT_THAT(PhrasesFor(FrontEnd::kC), testing::ElementsAre("use `device=\"cpu\"`", "`gemcut compile --kv f32`",
                                                             "close other programs, or lower `context_size`"));
  EXPECT_THAT(PhrasesFor(FrontEnd::kGo), testing::ElementsAre("use `Device: \"cpu\"`", "`gemcut compile --kv f32`",
                                                              "close other programs, or lower `ContextSize`"));
}

}  // namespace
}  // namespace gemcut
