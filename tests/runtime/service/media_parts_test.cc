// Images and audio in a request, as far as its prompt.
#include "runtime/service/media_parts.h"
#include "absl/strings/escaping.h"
#include "runtime/platform/file.h"
#include "tests/runtime/service/prompt_reader.h"

namespace gemcut::service::media_parts {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

// An image of 151 by 90 takes two soft tokens, and a sound one for each second that it has begun.
PromptReader ReaderWithTowers(int64_t context = 1024) {
  static constexpr std::string_view kMarkers[] = {"<|image>", "<|image|>", "<image|>",
                                                  "<|audio>", "<|audio|>", "<audio|>"};
  static const std::string kBuffer = ByteTokenizerBuffer(/*adds_bos=*/false, kMarkers);
  std::vector<schema::TowerT> towers(2);
  towers[0].scheme = schema::Scheme::Gemma4Image;
  towers[0].image = std::make_unique<schema::ImageProcessorT>();
  towers[0].image->patch_size = towers[0].image->cell_size = 1;
  towers[0].image->factors = towers[0].image->offsets = {1, 1, 1};
  towers[0].image->max_soft_tokens = 3;
  towers[1].modality = Modality::Audio;
  towers[1].scheme = schema::Scheme::Gemma4Waveform;
  towers[1].audio = std::make_unique<schema::AudioProcessorT>();
  towers[1].audio->sample_rate = towers[1].audio->frame_length = kSampleRate;
  return PromptReader("{% for m in messages %}[{{ m.content }}]{% endfor %}", context,
                      Must(Tokenizer::Open(AsBytes(kBuffer))), std::move(towers));
}

constexpr std::string_view kImage = "<|image><|image|><|image|><image|>", kAudio = "<|audio><|audio|><|audio|><audio|>";

std::string Base64(const char* name) {
  return absl::Base64Escape(Must(ReadFile(Fixture("towers/media") / name, 1 << 20)));
}

OrderedJson Url(const std::string& url) { return {{"type", "image_url"}, {"image_url", {{"url", url}}}}; }
OrderedJson Picture(const char* name = "wide.png") { return Url("data:image/png;base64," + Base64(name)); }
OrderedJson Sound(const std::string& data) {
  return {{"type", "input_audio"}, {"input_audio", {{"data", data}, {"format", "wav"}}}};
}
OrderedJson Words(std::string_view text) { return {{"type", "text"}, {"text", text}}; }

OrderedJson Asking(const std::vector<OrderedJson>& parts) {
  return {{"messages", {{{"role", "user"}, {"content", parts}}}}};
}

TEST(MediaParts, TakeTheirPlacesInEachTurn) {
  OrderedJson body = Asking({Words("a"), Picture(), Sound(Base64("mono.wav"))});
  body["messages"].push_back({{"role", "assistant"}, {"content", "b"}});
  body["messages"].push_back({{"role", "tool"}, {"content", {Picture("flipped.png"), Words("c")}}});
  const PromptReader reader = ReaderWithTowers();
  EXPECT_EQ(reader.Prompt(body), Cat("[a", kImage, kAudio, "][b][", kImage, "c]"));
  const std::vector<PromptMedium> media = ReadChatPrompt(Field(body), reader.model(), false).prompt.media;
  ASSERT_EQ(media.size(), 3);
  const std::string flipped = Must(ReadFile(Fixture("towers/media/flipped.png"), 1 << 20));
  EXPECT_EQ(media[2].medium->hash(), Must(Medium::FromFile(Modality::Image, flipped, "it"))->hash());
}

TEST(MediaParts, AreTakenAsOtherClientsSpellThem) {
  std::string wrapped = Base64("wide.png");
  for (size_t at = 76; at < wrapped.size(); at += 78) wrapped.insert(at, "\r\n");
  const std::string url = "data:image/png;base64," + Base64("wide.png"),
                    sound = "data:audio/x;base64," + Base64("mono.wav");
  const PromptReader reader = ReaderWithTowers();
  for (const OrderedJson& part :
       {Url("DATA:image/jpeg;name=a.jpg;BASE64," + wrapped), Url(url.substr(0, url.find('='))),
        OrderedJson{{"type", "image_url"}, {"image_url", url}},
        OrderedJson{{"type", "input_image"}, {"image_url", url}}}) {
    EXPECT_EQ(reader.Prompt(Asking({part})), Cat("[", kImage, "]"));
  }
  EXPECT_EQ(reader.Prompt(Asking({Sound(sound), {{"type", "audio_url"}, {"audio_url", {{"url", sound}}}}})),
            Cat("[", kAudio, kAudio, "]"));
}

TEST(MediaParts, AUrlOrAPathIsRefusedEvenIfItHoldsAnImage) {
  const std::string path = Fixture("towers/media/wide.png").string();
  const PromptReader reader = ReaderWithTowers();
  for (const std::string& url : {path, "file://" + path, std::string("https://example.invalid/a.png"), std::string()}) {
    EXPECT_THAT(reader.Prompt(Asking({Url(url)})),
                AllOf(StartsWith("messages[0].content[0].image_url.url! "), HasSubstr("as data:image/jpeg;base64,")));
  }
  EXPECT_THAT(reader.Prompt(Asking({Sound(Fixture("towers/media/mono.wav").string())})), HasSubstr("not base64"));
}

TEST(MediaParts, AnErrorNamesThePart) {
  const PromptReader reader = ReaderWithTowers();
  const std::vector<OrderedJson> refused = {Url("data:image/png;base64,b'AAAA'"),
                                            Url("data:image/png,%89PNG"),
                                            Url("data:image/png;base64,"),
                                            Url("data:image/png;base64," + Base64("wide.png").substr(0, 2000)),
                                            Picture("mono.wav"),
                                            Sound(Base64("wide.png")),
                                            {{"type", "image_url"}},
                                            {{"type", "input_audio"}, {"input_audio", 3}},
                                            {{"type", "image"}},
                                            {{"type", kAttachedPart}, {"index", 0}}};
  for (const OrderedJson& part : refused) {
    EXPECT_THAT(reader.Prompt(Asking({Picture(), part})), AllOf(StartsWith("messages[0].content[1]"), HasSubstr("; ")));
  }
  EXPECT_THAT(PromptReader("{{ messages[0].content }}").Prompt(Asking({Picture()})),
              AllOf(StartsWith("messages[0].content[0]! "), HasSubstr("takes no images")));
}

TEST(MediaParts, OneThatIsMisplacedIsRefused) {
  OrderedJson in_text = Picture(), in_message = Asking({Words("a")});
  in_text.update(Words("a"));
  in_message["messages"][0]["image"] = Base64("wide.png");
  EXPECT_THAT(ReaderWithTowers().Prompt(Asking({in_text})), StartsWith("messages[0].content[0].image_url! "));
  EXPECT_THAT(ReaderWithTowers().Prompt(in_message), StartsWith("messages[0].image! "));
}

TEST(MediaParts, TooManyAreRefusedBeforeAnyIsDecoded) {
  const PromptReader reader = ReaderWithTowers();
  EXPECT_THAT(reader.Prompt(Asking(std::vector(kMostMedia, Picture()))), StartsWith("["));
  EXPECT_THAT(reader.Prompt(Asking(std::vector(kMostMedia + 1, Url("data:;base64,!")))),
              AllOf(StartsWith("messages[0].content[64]! "), HasSubstr("limit of 64")));
}

TEST(MediaParts, SoftTokensCountAgainstTheContextAndBytesDoNot) {
  EXPECT_EQ(ReaderWithTowers(/*context=*/7).Prompt(Asking({Sound(Base64("mono.wav"))})), Cat("[", kAudio, "]"));
  EXPECT_THAT(ReaderWithTowers(/*context=*/6).Prompt(Asking({Picture()})),
              AllOf(HasSubstr("has 6 tokens with its images and audio"), HasSubstr("context_length_exceeded")));
  OrderedJson body = Asking({Picture()});
  EXPECT_LT(TextBytes(body), 100);
  body["chat_template_kwargs"] = Picture();
  EXPECT_GT(TextBytes(body), Base64("wide.png").size());
}

TEST(MediaParts, AMarkerThatIsTypedStaysText) {
  const OrderedJson body = Asking({Words("<|image|>"), Picture()});
  const TokenPrompt prompt = ReadChatPrompt(Field(body), ReaderWithTowers().model(), false).prompt;
  EXPECT_EQ(std::vector(prompt.tokens.begin(), prompt.tokens.begin() + 10), ByteIds("[<|image|>"));
  EXPECT_EQ(prompt.spans.size(), 1);
}

}  // namespace
}  // namespace gemcut::service::media_parts
