#include "tests/runtime/media/media_fixtures.h"

namespace gemcut {
namespace {

using std::string_literals::operator""s;
using testing::HasSubstr;

std::vector<float> SamplesOf(std::string bytes) { return Must(Must(SoundFrom(std::move(bytes)))->Samples()); }

std::string WithFlacLength(const std::string& flac, const std::string& four_bytes) {
  return Patched(flac, 22, four_bytes);
}

// Builds of soxr, and of the lossy decoders, round differently. A step of 16-bit audio is 3e-5.
TEST(SoundFiles, GiveTheSamplesOfTransformersLoader) {
  const std::vector<std::string> names = FileNames(Modality::Audio);
  EXPECT_GE(names.size(), 16U);
  for (const std::string& name : names) {
    SCOPED_TRACE(name);
    const auto medium = Must(SoundFrom(SoundBytes(name)));
    const std::vector<float> expected = Expected<float>(name);
    EXPECT_EQ(medium->samples(), std::ssize(expected));
    EXPECT_THAT(Must(medium->Samples()), testing::Pointwise(testing::FloatNear(1e-5), expected));
  }
}

TEST(SoundFiles, TagsChangeNothing) {
  const std::string before = "ID3\4\0\0\0\0\1\2"s + std::string(130, 0), after = "TAG" + std::string(125, 'a');
  for (const char* name : {"stereo.mp3", "stereo.flac", "vorbis.ogg", "opus.ogg", "pcm-16.wav"})
    EXPECT_EQ(SamplesOf(Cat(before, SoundBytes(name), after)), SamplesOf(SoundBytes(name))) << name;
}

TEST(SoundFiles, OneThatWasWrittenToAPipeNeedsNoLength) {
  const std::string wav = SoundBytes("pcm-16.wav"), flac = SoundBytes("stereo.flac"), mp3 = SoundBytes("mono.mp3");
  for (const std::string& unknown : {"\xFF\xFF\xFF\xFF"s, "\0\xF0\xFF\x7F"s, "\0\0\0\0"s})
    EXPECT_EQ(SamplesOf(Patched(Patched(wav, 4, unknown), 40, unknown)), SamplesOf(wav));
  EXPECT_EQ(SamplesOf(WithFlacLength(flac, "\0\0\0\0"s)), SamplesOf(flac));
  EXPECT_GT(SamplesOf(Patched(mp3, mp3.find("Info"), "\0\0\0\0"s)).size(), SamplesOf(mp3).size());  // With its padding.
}

TEST(SoundFiles, ZerosMaySurroundAnMp3) {
  const std::string mp3 = SoundBytes("mono.mp3"), zeros(3000, 0);
  const std::string without_length = Patched(mp3, mp3.find("Info"), "\0\0\0\0"s);
  EXPECT_EQ(SamplesOf(zeros + without_length + zeros), SamplesOf(without_length));
}

TEST(SoundFiles, AnMp3MayDeclareOneFrameTooManyButNotThree) {
  std::string mp3 = SoundBytes("mono.mp3");
  char& frames = mp3[mp3.find("Info") + 11];
  frames += 1;
  EXPECT_OK(SoundFrom(mp3));
  frames += 2;
  EXPECT_THAT(ErrorOf(SoundFrom(mp3)), HasSubstr("some of its frames are missing"));
}

TEST(SoundFiles, AFlacWithTheWrongLengthGivesItsWholeFrames) {
  const std::string flac = SoundBytes("stereo.flac"), unknown = WithFlacLength(flac, "\0\0\0\0"s);
  EXPECT_EQ(SamplesOf(WithFlacLength(flac, "\0\1\0\0"s)), SamplesOf(flac));
  EXPECT_EQ(SamplesOf(WithFlacLength(flac, "\0\0\0\1"s)), SamplesOf(flac));
  EXPECT_THAT(ErrorOf(SoundFrom(unknown.substr(0, unknown.size() - 9))), HasSubstr("is a damaged FLAC file"));
}

TEST(SoundFiles, JoinedOnesAreReadToTheEnd) {
  const std::string mp3 = SoundBytes("mono.mp3");
  EXPECT_GE(SamplesOf(mp3 + mp3).size(), 2 * SamplesOf(mp3).size());
  EXPECT_EQ(SamplesOf(SoundBytes("opus.ogg") + SoundBytes("opus-mono.ogg")).size(),
            Expected<float>("opus.ogg").size() + Expected<float>("opus-mono.ogg").size());
  EXPECT_THAT(ErrorOf(SoundFrom(mp3 + SoundBytes("stereo.mp3"))), HasSubstr("rate from 16000 to 44100 Hz"));
  EXPECT_THAT(ErrorOf(SoundFrom(SoundBytes("vorbis.ogg") + SoundBytes("opus.ogg"))), HasSubstr("damaged Ogg"));

  const std::string wav = SoundBytes("pcm-16.wav"), flac = SoundBytes("stereo.flac");
  const std::string doubled = Patched(wav, 40, "\xFF\xFF\xFF\xFF") + wav.substr(44);
  EXPECT_EQ(SamplesOf(wav + "TAG" + wav), SamplesOf(doubled));
  EXPECT_GE(SamplesOf(flac + flac).size() + 1, 2 * SamplesOf(flac).size());

  std::string chain;
  for (int i = 0; i < 65; ++i) chain += SoundBytes("opus.ogg");
  EXPECT_THAT(ErrorOf(SoundFrom(chain)), HasSubstr("the limit of 64 Ogg streams"));
}

TEST(SoundFiles, OneThatIsCutShortIsRefused) {
  for (const char* name : {"pcm-16.wav", "pcm-32.wav", "stereo.flac", "mono.mp3", "vorbis.ogg", "opus.ogg"}) {
    const std::string bytes = SoundBytes(name);
    for (size_t size = 36; size < bytes.size(); size += 1 + size / 16)
      ASSERT_THAT(ErrorOf(SoundFrom(bytes.substr(0, size))), HasSubstr("it is a damaged ")) << name << " " << size;
  }
}

TEST(SoundFiles, DamageIsRefused) {
  for (const char* name : {"stereo.flac", "vorbis.ogg", "opus.ogg"}) {
    const std::string bytes = SoundBytes(name);
    for (const size_t offset : {bytes.size() / 2, bytes.size() - 20})
      EXPECT_THAT(ErrorOf(SoundFrom(Patched(bytes, offset, "damage"))), HasSubstr("it is a damaged ")) << name;
  }
  const std::string wav = SoundBytes("pcm-16.wav"), floats = SoundBytes("float.wav"), mp3 = SoundBytes("stereo.mp3");
  EXPECT_THAT(ErrorOf(SoundFrom(Patched(mp3, mp3.size() / 2, std::string(1100, 'a')))), HasSubstr("damaged MP3"));
  EXPECT_THAT(ErrorOf(SoundFrom(Patched(wav, 22, "\0"s))), HasSubstr("its format contradicts itself"));
  EXPECT_THAT(ErrorOf(SoundFrom(Patched(wav, 20, "\x11"))), HasSubstr("(number 17, of 16 bits); convert it"));
  EXPECT_THAT(ErrorOf(SoundFrom(Patched(wav, 24, "\0\0"s))), HasSubstr("has a sample rate of 0 Hz"));
  EXPECT_THAT(ErrorOf(SoundFrom(Patched(wav, 40, "\0\0"s))), HasSubstr("holds no sound"));
  EXPECT_THAT(ErrorOf(SoundFrom(Patched(floats, floats.size() - 2, "\xC0\x7F"))), HasSubstr("not a number"));
}

TEST(SoundFiles, TheHeaderShowsThatOneIsTooLong) {
  const std::string mp3 = SoundBytes("mono.mp3");
  const auto too_long = HasSubstr("it is longer than the limit of 600 seconds; cut it");
  EXPECT_THAT(ErrorOf(SoundFrom(WithFlacLength(SoundBytes("stereo.flac"), "\2\0\0\0"s))), too_long);
  EXPECT_THAT(ErrorOf(SoundFrom(Patched(mp3, mp3.find("Info") + 8, "\0\1\0\0"s))), too_long);

  const std::string header = Patched(Patched(SoundBytes("pcm-16.wav"), 24, "\xE8\3"), 40, "\xFF\xFF\xFF\xFF");
  const std::string longest = header.substr(0, 44) + std::string(2 * 600 * 1000, 0);  // At 1000 Hz.
  EXPECT_EQ(Must(SoundFrom(longest))->samples(), 600 * kSampleRate);
  EXPECT_THAT(ErrorOf(SoundFrom(longest + "\0\0"s)), too_long);
}

TEST(SoundFiles, AHeaderThatLiesDoesNotLiftTheLimit) {
  std::string mp3 = SoundBytes("mono.mp3");
  for (int i = 0; i < 12; ++i) mp3 += mp3;
  EXPECT_THAT(ErrorOf(SoundFrom(mp3)), HasSubstr("longer than the limit of 600 seconds"));
}

}  // namespace
}  // namespace gemcut
