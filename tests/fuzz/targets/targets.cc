#include "tests/fuzz/targets/targets.h"

#include <cstring>

#include "absl/strings/str_split.h"
#include "frontend/gguf/gguf.h"
#include "frontend/open/open.h"
#include "frontend/tokenizer/read_tokenizer.h"
#include "models/registry.h"
#include "runtime/devices/cpu/image.h"
#include "runtime/executor/engine.h"
#include "runtime/executor/memory_needed.h"
#include "runtime/media/medium.h"
#include "runtime/text/chat/chat_template.h"
#include "runtime/text/grammar/json_schema.h"
#include "runtime/text/reply/reply_rules.h"
#include "runtime/text/toolcalls/call_splitter.h"
#include "tests/support/testing.h"

namespace gemcut {
namespace {

namespace fs = std::filesystem;

constexpr char kNextFile[] = "\n--file--\n";

// A checkpoint's input starts with its file's size, so that it need hold only the header.
fs::path WritePadded(const ScratchFolder& folder, const char* name, std::string_view input) {
  uint32_t size = 0;
  input.remove_prefix(input.copy(reinterpret_cast<char*>(&size), sizeof size));
  fs::path path = folder.Write(name, input);
  fs::resize_file(path, size % (8 << 20));
  return path;
}

absl::Status UseCheckpoint(const fs::path& path) {
  ASSIGN_OR_RETURN(const Checkpoint checkpoint, OpenCheckpoint(path, models::Registry()));
  std::vector<std::byte> buffer;
  for (const auto& [name, tensor] : checkpoint.tensors) {
    if (tensor.RowCount() > 0) Checksum(tensor.Rows(tensor.RowCount() - 1, 1, buffer));
  }
  return absl::OkStatus();
}

absl::Status UseTokenizer(const Checkpoint& checkpoint) {
  ASSIGN_OR_RETURN(const std::string buffer, ReadTokenizer(checkpoint));
  if (buffer.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Tokenizer tokenizer, Tokenizer::Open(AsBytes(buffer)));
  ASSIGN_OR_RETURN(const auto ids, tokenizer.Encode("<s>The  café's 12\n\t世界 \xff<eos>", {.parse_special = true}));
  for (const int32_t id : ids) GEMCUT_CHECK(id >= 0 && id < tokenizer.size());
  tokenizer.Decode(ids);
  return absl::OkStatus();
}

absl::Status FuzzGguf(std::string_view input) {
  const ScratchFolder folder;
  const fs::path path = WritePadded(folder, "model.gguf", input);
  absl::Status status = UseCheckpoint(path);
  if (auto gguf = GgufFile::Open(path); gguf.ok())
    status.Update(UseTokenizer({.path = path, .gguf = *std::move(gguf)}));
  return status;
}

std::pair<std::string, std::string> TwoFiles(std::string_view input) {
  return absl::StrSplit(std::string(input), absl::MaxSplits(kNextFile, 1));
}

absl::Status FuzzSafetensors(std::string_view input) {
  const ScratchFolder folder;
  const auto [config, weights] = TwoFiles(input);
  folder.Write("config.json", config);
  WritePadded(folder, "model.safetensors", weights);
  return UseCheckpoint(folder.path());
}

// The first byte names the file.
absl::Status FuzzTokenizer(std::string_view input) {
  constexpr const char* kNames[] = {"tokenizer.json", "tokenizer.model", "tekken.json", "vocab.txt"};
  if (input.empty()) return absl::OkStatus();
  const ScratchFolder folder;
  const auto [vocabulary, settings] = TwoFiles(input.substr(1));
  folder.Write(kNames[input[0] & 3], vocabulary);
  if (!settings.empty()) folder.Write("tokenizer_config.json", settings);
  return UseTokenizer({.path = folder.path()});
}

absl::Status FuzzJinja(std::string_view input) {
  static const OrderedJson kVariables = OrderedJson::parse(R"({"tools": [{"function": {"name": "f", "n": -1.5}}],
      "messages": [{"role": "system", "content": "é"}, {"role": "user", "content": [{"type": "text", "text": " a\nb"}]},
                   {"role": "assistant", "content": null, "tool_calls": [{"function": {"arguments": {"x": [1]}}}]}]})");
  ASSIGN_OR_RETURN(const ChatTemplate chat, ChatTemplate::Parse(input));
  return chat.RenderJson(kVariables, {.special_tokens = {{"bos_token", "<s>"}}}).status();
}

// Any text that a schema's grammar accepts must be valid JSON.
absl::Status FuzzSchema(std::string_view input) {
  static const auto kBytes = [] {
    static std::array<char, 256> bytes;
    std::vector<std::string_view> texts;
    texts.reserve(bytes.size());
    for (size_t i = 0; i < bytes.size(); ++i) texts.emplace_back(&(bytes[i] = static_cast<char>(i)), 1);
    return std::make_shared<const grammar::TokenIndex>(texts);
  }();
  ASSIGN_OR_RETURN(const OrderedJson schema, ParseJsonText(input, "the schema"));
  const auto rules = std::make_shared<grammar::Grammar>();
  grammar::Notation notation(*rules);
  ASSIGN_OR_RETURN(const grammar::NodeId value, grammar::AddSchema(notation, schema));
  if (!rules->Finish(value)) return absl::OkStatus();
  grammar::Constraint constraint({rules, kBytes}, {});
  std::string text;
  for (uint64_t chance = Checksum(AsBytes(input)); text.size() < 64 && !constraint.is_finished();
       chance *= 0x9E3779B5) {
    std::array<float, 256> logits = {};
    RETURN_IF_ERROR(constraint.Mask(logits));
    auto byte = static_cast<uint8_t>(chance >> 56);
    while (logits[byte] != 0) ++byte;
    constraint.Accept(byte);
    text += static_cast<char>(byte);
  }
  GEMCUT_CHECK(!constraint.is_finished() || OrderedJson::accept(text));
  return absl::OkStatus();
}

// The first two bytes choose the style, and the size of the pieces.
absl::Status FuzzCalls(std::string_view input) {
  constexpr std::string_view kStyles[] = {"<|tool_call>", "<tool_call>", "[TOOL_CALLS]", "[TOOL_CALLS][ARGS]",
                                          "[TOOL_CALLS][CALL_ID]"};
  if (input.size() < 2) return absl::OkStatus();
  const auto read = [&](size_t piece) {
    CallSplitter splitter(*ToolStyleOf(kStyles[static_cast<uint8_t>(input[0]) % std::size(kStyles)]));
    TextAndCalls all;
    for (size_t at = 2; at < input.size() + piece; at += piece) {
      const TextAndCalls more = at < input.size() ? splitter.Push(input.substr(at, piece)) : splitter.Flush();
      all.text += more.text;
      all.calls.insert(all.calls.end(), more.calls.begin(), more.calls.end());
    }
    return all;
  };
  const TextAndCalls whole = read(input.size()), cut = read(1 + (input[1] & 15));
  GEMCUT_CHECK(whole.text == cut.text && whole.calls == cut.calls);
  for (const ToolCall& call : whole.calls) GEMCUT_CHECK(OrderedJson::parse(call.arguments).is_object());
  return absl::OkStatus();
}

// The input replaces a real artifact's manifest, with a valid checksum. No kernel runs.
absl::Status FuzzManifest(std::string_view input) {
  static const std::string kArtifact = Must(ReadFile(Fixture("artifacts/gemma2-v1.gemcut"), 1 << 20));
  ArtifactHeader header;
  std::memcpy(static_cast<void*>(&header), kArtifact.data(), sizeof header);
  std::string bytes = Cat(kArtifact.substr(0, header.manifest.offset()), input);
  header.file_size = bytes.size();
  header.manifest = {header.manifest.offset(), input.size(), Checksum(AsBytes(input))};
  std::memcpy(bytes.data(), &header, sizeof header);
  const ScratchFolder folder;
  ASSIGN_OR_RETURN(const auto artifact, Artifact::Open(folder.Write("model.gemcut", bytes)));
  for (const schema::Target* target : *artifact->manifest().targets()) MemoryOf(artifact->manifest(), *target, 0);
  return LoadModel(artifact, {std::make_shared<ThreadPool>(1), 64, 16, {{{"cpu"}}}}).status();
}

absl::Status FuzzImage(std::string_view input) { return LoadImage(AsBytes(input)).status(); }

absl::Status FuzzPicture(std::string_view input) {
  ASSIGN_OR_RETURN(const auto medium, Medium::FromFile(Modality::Image, std::string(input), "it"));
  const Image image = Must(medium->Pixels());
  GEMCUT_CHECK(image.size == medium->size() && std::ssize(image.rgb) == 3 * image.size.width * image.size.height);
  Resize(image, {7, 5}, schema::Filter::Lanczos);
  return absl::OkStatus();
}

absl::Status FuzzSound(std::string_view input) {
  ASSIGN_OR_RETURN(const auto medium, Medium::FromFile(Modality::Audio, std::string(input), "it"));
  const std::vector<float> samples = Must(medium->Samples());
  GEMCUT_CHECK(std::ssize(samples) == medium->samples());
  for (const float sample : samples) GEMCUT_CHECK(std::isfinite(sample));
  return absl::OkStatus();
}

}  // namespace

const std::map<std::string, FuzzTarget>& FuzzTargets() {
  static const std::map<std::string, FuzzTarget> kTargets = {
      {"calls", FuzzCalls},        {"gguf", FuzzGguf},         {"image", FuzzImage},
      {"jinja", FuzzJinja},        {"manifest", FuzzManifest}, {"safetensors", FuzzSafetensors},
      {"schema", FuzzSchema},      {"picture", FuzzPicture},   {"sound", FuzzSound},
      {"tokenizer", FuzzTokenizer}};
  return kTargets;
}

}  // namespace gemcut
