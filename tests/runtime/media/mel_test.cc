#include "runtime/media/mel.h"

#include "tests/runtime/media/media_fixtures.h"

namespace gemcut {
namespace {

schema::AudioProcessorT Gemma4Mel() {
  schema::AudioProcessorT settings;
  settings.sample_rate = 16000;
  settings.frame_length = 320;
  settings.hop_length = 160;
  settings.fft_length = 512;
  settings.mel_bins = 128;
  settings.max_frequency = 8000;
  settings.mel_floor = 1e-3;
  return settings;
}

TEST(LogMel, EqualsTransformersFeatures) {
  const std::vector<float> samples = Expected<float>("mel samples");
  schema::AudioProcessorT settings = Gemma4Mel();
  EXPECT_THAT(LogMel(samples, settings), testing::Pointwise(testing::FloatNear(1e-4), Expected<float>("mel")));

  settings.frame_length = 400;
  settings.hop_length = 240;
  settings.fft_length = 1024;
  settings.mel_bins = 20;
  settings.min_frequency = 125;
  settings.max_frequency = 7600;
  settings.mel_floor = 1e-5;
  EXPECT_THAT(LogMel(samples, settings), testing::Pointwise(testing::FloatNear(1e-4), Expected<float>("other mel")));
}

TEST(LogMel, HasAsManyFramesAsTransformersMarksValid) {
  const std::vector<int32_t> pairs = Expected<int32_t>("mel frames");
  ASSERT_FALSE(pairs.empty());
  for (size_t i = 0; i < pairs.size(); i += 2) EXPECT_EQ(MelFrames(pairs[i], Gemma4Mel()), pairs[i + 1]) << pairs[i];
  EXPECT_THAT(LogMel(std::vector<float>(160), Gemma4Mel()), testing::IsEmpty());
}

}  // namespace
}  // namespace gemcut
