#include <future>

#include "runtime/media/library.h"
#include "runtime/media/sha256.h"
#include "tests/runtime/media/media_fixtures.h"

namespace gemcut {
namespace {

using std::string_literals::operator""s;
using testing::HasSubstr;

TEST(Medium, AFileThatItCannotReadIsNamedForWhatItIs) {
  EXPECT_EQ(ErrorOf(Medium::FromFile(Modality::Image, "\0\0\0\030ftypheic"s, "a.jpg")),
            "a.jpg is a HEIC image, which gemcut does not read; convert it to JPEG, PNG or WebP");
  EXPECT_THAT(ErrorOf(ImageFrom("\0\0\0\030ftypavif"s)), HasSubstr("is an AVIF image"));
  EXPECT_THAT(ErrorOf(ImageFrom("GIF89a")), HasSubstr("is a GIF image"));
  EXPECT_THAT(ErrorOf(ImageFrom("<!DOCTYPE html>")), HasSubstr("is a web page"));
  EXPECT_THAT(ErrorOf(SoundFrom("\0\0\0\030ftypM4A "s)), HasSubstr("is M4A audio, which gemcut does not read"));
  EXPECT_THAT(ErrorOf(SoundFrom("ID3\4\0\0\0\0\0\0\xFF\xF1"s)), HasSubstr("is AAC audio"));
  EXPECT_THAT(ErrorOf(SoundFrom("\xFF\xFEt\0e\0x\0t\0"s)), HasSubstr("is in no format that gemcut knows; give a WAV"));
  EXPECT_EQ(ErrorOf(ImageFrom("")), "it is empty; give a JPEG, PNG or WebP file");
  EXPECT_EQ(ErrorOf(SoundFrom(ImageBytes("rgb.png"))), "it is a PNG image, not audio; give it as an image");
  EXPECT_EQ(ErrorOf(ImageFrom(SoundBytes("mono.mp3"))), "it is MP3 audio, not an image; give it as audio");
  EXPECT_THAT(ErrorOf(ImageFrom(std::string(kMostMediumBytes + 1, 0))), HasSubstr("the limit of 64 MiB"));
}

TEST(Medium, AnAlteredFileIsReadOrRefusedAndNothingIsPrinted) {
  std::vector<std::string> errors;
  testing::internal::CaptureStderr();
  for (const Modality modality : {Modality::Image, Modality::Audio}) {
    for (const std::string& name : FileNames(modality)) {
      const std::string bytes = FileBytes(modality, name);
      for (size_t at = 0; at < bytes.size(); at += 3 + at / 8) {
        const auto medium = Medium::FromFile(modality, Patched(bytes, at, "\7"), "it");
        if (!medium.ok()) errors.push_back(ErrorOf(medium));
      }
    }
  }
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
  EXPECT_GT(errors.size(), 500U);
  EXPECT_THAT(errors, testing::Each(testing::AllOf(testing::StartsWith("it "), HasSubstr("; "))));
}

TEST(Medium, RawPixelsAreKeptIfTheyFitTheirSize) {
  const std::vector<uint8_t> rgb = Noise(18);
  EXPECT_EQ(Must(Must(Medium::FromPixels({3, 2}, rgb, "it"))->Pixels()).rgb, rgb);
  EXPECT_THAT(ErrorOf(Medium::FromPixels({3, 3}, rgb, "it")), HasSubstr("it has 18 bytes for 3 x 3 pixels"));
  EXPECT_THAT(ErrorOf(Medium::FromPixels({-3, -2}, rgb, "it")), HasSubstr("give an image with at least one"));
  EXPECT_THAT(ErrorOf(Medium::FromPixels({INT64_MAX, INT64_MAX}, rgb, "it")), HasSubstr("past the limit"));
}

TEST(Medium, RawSamplesAreResampledAsAFilesAre) {
  const std::string wav = SoundBytes("stereo-44100.wav");
  std::vector<float> samples;
  for (size_t at = 44; at < wav.size(); at += 2)
    samples.push_back((static_cast<int8_t>(wav[at + 1]) * 256 + static_cast<uint8_t>(wav[at])) / 32768.0f);
  const auto medium = Must(Medium::FromSamples(samples, 2, 44100, "it"));
  EXPECT_THAT(Must(medium->Samples()),
              testing::Pointwise(testing::FloatNear(1e-5), Expected<float>("stereo-44100.wav")));
}

TEST(Medium, ALongToneKeepsItsPhaseAcrossPieces) {
  const auto tone = [](int64_t i, double rate) -> float { return std::sin(2000 * i / rate); };
  for (const int rate : {1000, 8000, 44100, 767'999}) {
    std::vector<float> samples(rate);
    for (int i = 0; i < rate; ++i) samples[i] = tone(i, rate);
    const std::vector<float> resampled = Must(Must(Medium::FromSamples(samples, 1, rate, "it"))->Samples());
    ASSERT_EQ(std::ssize(resampled), kSampleRate);
    for (int i = 2000; i < kSampleRate - 2000; ++i) ASSERT_NEAR(resampled[i], tone(i, kSampleRate), 1e-3) << rate;
  }
}

TEST(Medium, UnsoundSamplesAreRefused) {
  const auto error = [](const std::vector<float>& samples, int channels = 1, int rate = 16000) {
    return ErrorOf(Medium::FromSamples(samples, channels, rate, "it"));
  };
  EXPECT_THAT(error({}), HasSubstr("it holds no sound"));
  EXPECT_THAT(error({0, NAN}), HasSubstr("is not a number"));
  EXPECT_THAT(error({-INFINITY}), HasSubstr("is far too large"));
  EXPECT_THAT(error({0, 0, 0}, 2), HasSubstr("3 samples in 2 channels"));
  EXPECT_THAT(error({0}, 0), HasSubstr("has 0 channels"));
  EXPECT_THAT(error({0}, 1, -1), HasSubstr("from 1000 to 768000 Hz"));
  EXPECT_THAT(error(std::vector<float>(600'001), 1, 1000), HasSubstr("the limit of 600 seconds"));
}

TEST(Medium, TheHashCoversAllThatDecidesTheContent) {
  const std::vector<uint8_t> zeros(24);
  const std::vector<float> silence(6);
  const auto all = [&] {
    std::set<std::array<uint8_t, 32>> hashes;
    for (const auto& medium : {Medium::FromPixels({4, 2}, zeros, "a"), Medium::FromPixels({2, 4}, zeros, "a"),
                               Medium::FromPixels({2, 4}, Noise(24), "a"), Medium::FromSamples(silence, 1, 8000, "a"),
                               Medium::FromSamples(silence, 2, 8000, "a"), Medium::FromSamples(silence, 1, 16000, "a"),
                               ImageFrom(ImageBytes("exif-1.jpg")), ImageFrom(ImageBytes("exif-3.jpg"))}) {
      hashes.insert(Must(medium)->hash());
    }
    return hashes;
  };
  EXPECT_EQ(all().size(), 8U);
  EXPECT_TRUE(all().contains(Must(Medium::FromPixels({4, 2}, zeros, "another name"))->hash()));
}

TEST(Medium, ThreadsDecodeAtOnce) {
  const auto decode = [] {
    std::vector<std::vector<float>> sounds;
    for (const std::string& name : FileNames(Modality::Audio))
      sounds.push_back(Must(Must(SoundFrom(SoundBytes(name)))->Samples()));
    return sounds;
  };
  auto first = std::async(std::launch::async, decode), second = std::async(std::launch::async, decode);
  EXPECT_EQ(first.get(), second.get());
}

TEST(CodecLibrary, AMissingOneIsNamed) {
  struct Absent : CodecLibrary {
    Absent() : CodecLibrary("libgemcut-absent.so") {}
    GEMCUT_IMPORT(puts);
  };
  EXPECT_THAT(ErrorOf(CodecLibrary::Load<Absent>()), HasSubstr("libgemcut-absent.so, which is missing or too old; "));
}

TEST(Sha256Digest, EqualsPythonsAtEachLengthOfPadding) {
  std::vector<uint8_t> digests;
  for (size_t length = 0; length <= 130; ++length) {
    const std::vector<uint8_t> message = Noise(length);
    std::ranges::copy(Sha256Digest(std::string(message.begin(), message.end())), std::back_inserter(digests));
  }
  EXPECT_EQ(digests, Expected<uint8_t>("sha256"));
}

}  // namespace
}  // namespace gemcut
