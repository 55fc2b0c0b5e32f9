// gemcut embed: turns texts into vectors.
#include "absl/strings/str_join.h"
#include "runtime/executor/embedder.h"
#include "runtime/platform/interrupt.h"
#include "runtime/platform/terminal.h"
#include "runtime/text/json/json_text.h"
#include "tools/gemcut/console.h"
#include "tools/gemcut/model_source.h"
#include "tools/gemcut/text_input.h"
#include "tools/gemcut/verbs.h"
#include "tools/npy/npy_file.h"
#include "tools/terminal/progress_bar.h"

namespace gemcut::cli {
namespace {

// The texts as they were given: as words or as ids, never both.
struct Input {
  TextList words;
  std::vector<Embedder::Text> ids;
};

absl::StatusOr<Input> ReadInput(const EmbedOptions& options) {
  Input input;
  for (const std::string& list : options.ids) {
    ASSIGN_OR_RETURN(input.ids.emplace_back(), ParseIds(list));
  }
  if (!input.ids.empty()) return input;
  ASSIGN_OR_RETURN(input.words, ReadTextList(options.texts, options.file));
  return input;
}

absl::StatusOr<std::string> ChoosePrompt(const schema::Embedding& embedding, const EmbedOptions& options) {
  if (options.prompt) return DecodeText(*options.prompt, "the prompt", LineEnds::kAsSaved);
  const std::string name = options.prompt_name.value_or(flatbuffers::GetString(embedding.default_prompt()));
  if (const auto text = PromptNamed(embedding, name); text || !options.prompt_name) return text.value_or("");
  std::vector<std::string> names;
  for (const schema::Prompt* prompt : *embedding.prompts()) names.push_back(prompt->name()->str());
  return Invalid(options.model.name, " has no prompt named \"", name, "\"; ",
                 names.empty() ? "" : Cat("use one of ", absl::StrJoin(names, ", "), ", or "),
                 "give its text with --prompt");
}

bool IsClosingToken(int32_t id, const Artifact& artifact) {
  if (artifact.tokenizer().empty()) return false;
  const absl::StatusOr<Tokenizer> tokenizer = Tokenizer::Open(artifact.tokenizer());
  if (!tokenizer.ok()) return false;
  const absl::StatusOr<EnclosedText> empty = tokenizer->EncodeEnclosed("", SIZE_MAX, {.add_bos = false});
  return empty.ok() && empty->ids == std::vector{id};
}

// Gives every text's ids, or refuses the first that the embedder cannot take.
absl::StatusOr<std::vector<Embedder::Text>> TokensOf(const Input& input, const Artifact& artifact,
                                                     const Embedder& embedder, const EmbedOptions& options) {
  const size_t limit = embedder.context_size();
  std::vector<Embedder::Text> texts;
  int64_t cut = 0;
  const auto add = [&](Embedder::Text kept, size_t dropped, bool may_drop_more = false) {
    if (dropped > 0 && !options.truncate) {
      return Invalid(input.words.NameOf(texts.size()), " has ", may_drop_more ? "at least " : "", kept.size() + dropped,
                     " tokens, and the limit is ", limit, "; shorten it, or give --truncate");
    }
    if (const absl::Status status = embedder.Check(kept); !status.ok()) {
      return Invalid(input.words.NameOf(texts.size()), ": ", status.message());
    }
    cut += dropped > 0 ? 1 : 0;
    texts.push_back(std::move(kept));
    return CheckInterrupt();
  };

  for (const Embedder::Text& ids : input.ids) {
    Embedder::Text kept(ids.begin(), ids.begin() + std::min(ids.size(), limit));
    if (kept.size() < ids.size() && IsClosingToken(ids.back(), artifact)) kept.back() = ids.back();
    RETURN_IF_ERROR(add(kept, ids.size() - kept.size()));
  }
  if (!input.words.texts.empty()) {
    ASSIGN_OR_RETURN(const Tokenizer tokenizer, OpenTokenizer(artifact.tokenizer(), options.model));
    ASSIGN_OR_RETURN(const std::string prompt, ChoosePrompt(*artifact.manifest().embedding(), options));
    for (const std::string& words : input.words.texts) {
      ASSIGN_OR_RETURN(EnclosedText text,
                       tokenizer.EncodeEnclosed(prompt + words, limit, {.parse_special = options.special}));
      RETURN_IF_ERROR(add(std::move(text.ids), text.dropped, text.may_drop_more));
    }
  }
  if (cut > 0) Notice(Cat("cut ", cut, " of ", texts.size(), " texts to ", limit, " tokens"));
  return texts;
}

absl::Status WriteVectors(Embedder& embedder, std::span<const Embedder::Text> texts, const EmbedOptions& options) {
  const int64_t size = options.dimensions.value_or(embedder.size());
  std::optional<NpyFile> file;
  if (options.output) {
    ASSIGN_OR_RETURN(file, NpyFile::Create(*options.output, {std::ssize(texts), size}));
  }
  const bool to_terminal = !file && IsTerminal(stdout);
  ProgressBar bar("embedding");
  RETURN_IF_ERROR(embedder.Embed(texts, [&](int64_t index, std::span<float> whole) {
    if (!to_terminal) bar.Update(index, texts.size());
    const std::span vector = embedder.Shorten(whole, size);
    return file ? file->Append(vector) : Print(JsonList(vector) + "\n");
  }));
  return file ? file->Commit() : absl::OkStatus();
}

}  // namespace

absl::Status Embed(const EmbedOptions& options) {
  const std::string texts_file = options.file.value_or("-") == "-" ? "/dev/stdin" : *options.file;
  RETURN_IF_ERROR(CheckOutput(options.output.value_or(""), options.model, {texts_file}));
  ASSIGN_OR_RETURN(const Input input, ReadInput(options));
  ASSIGN_OR_RETURN(const auto artifact, OpenForResults(Accepts::kEncoder, options.model, options.engine));
  const schema::Embedding* embedding = artifact->manifest().embedding();
  if (options.dimensions > int64_t{embedding->size()}) {
    return Invalid("--dimensions is ", *options.dimensions, ", and the model's vectors have ", embedding->size(),
                   "; give at most that");
  }
  ASSIGN_OR_RETURN(const EngineOptions engine, StartEngine(*artifact, options.model, options.engine));
  ASSIGN_OR_RETURN(Embedder embedder, Embedder::Load(artifact, engine));
  ASSIGN_OR_RETURN(const auto texts, TokensOf(input, *artifact, embedder, options));
  return WriteVectors(embedder, texts, options);
}

}  // namespace gemcut::cli
