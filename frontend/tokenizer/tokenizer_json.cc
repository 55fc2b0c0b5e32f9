// tokenizer.json, as Hugging Face's tokenizers library writes it.
#include <algorithm>
#include <span>
#include <unordered_set>
#include <utility>

#include "frontend/checkpoint/json_file.h"
#include "frontend/tokenizer/json_fields.h"
#include "frontend/tokenizer/patterns.h"
#include "runtime/platform/unicode.h"

namespace gemcut {
namespace {

using json_fields::Field;
using json_fields::Flag;
using json_fields::Json;
using json_fields::Text;

using StepList = std::span<const Json* const>;

constexpr size_t kMaxSteps = 16;

std::string_view TypeOf(const Json& step) { return Text(Field(step, "type")); }

// A stage is null, one step, or a sequence of stages under `list`.
std::vector<const Json*> Steps(const Json& stage, const char* list) {
  if (stage.is_null()) return {};
  if (TypeOf(stage) != "Sequence") return {&stage};
  std::vector<const Json*> steps;
  for (const Json& part : Field(stage, list)) std::ranges::copy(Steps(part, list), std::back_inserter(steps));
  return steps;
}

bool MatchesOneSpace(const Json& step) { return Text(Field(Field(step, "pattern"), "String")) == " "; }

class JsonReader {
 public:
  explicit JsonReader(const std::filesystem::path& path) : tokenizer_{.path = path} {}

  absl::StatusOr<TokenizerDescription> Read(const Json& root) && {
    const Json& model = Field(root, "model");
    const std::vector<const Json*> normalizers = Steps(Field(root, "normalizer"), "normalizers");
    const std::vector<const Json*> pre_tokenizers = Steps(Field(root, "pre_tokenizer"), "pretokenizers");
    RETURN_IF_ERROR(CheckTokenizerLimit(tokenizer_.path, "pre-tokenizers", pre_tokenizers.size(), kMaxSteps));
    // Early files, GPT-2's and BERT's among them, name no type.
    const bool is_word_piece = TypeOf(model) == "WordPiece" || model.contains("max_input_chars_per_word");
    RETURN_IF_ERROR(is_word_piece ? ReadWordPiece(model, normalizers, pre_tokenizers)
                                  : ReadBpe(model, normalizers, pre_tokenizers));
    for (const Json& entry : Field(root, "added_tokens")) RETURN_IF_ERROR(ReadAddedToken(entry));
    for (const Json* step : Steps(Field(root, "post_processor"), "processors")) {
      RETURN_IF_ERROR(ReadPostProcessor(*step));
    }
    RepairTekkenPattern();
    return std::move(tokenizer_);
  }

 private:
  absl::Status Damaged(std::string_view cause) const { return gemcut::Damaged(tokenizer_.path, cause); }
  absl::Status Unsupported(std::string_view feature) const { return UnsupportedTokenizer(tokenizer_.path, feature); }
  bool IsByteLevel() const { return tokenizer_.alphabet == schema::Alphabet::Bytes; }

  absl::Status ReadWordPiece(const Json& model, StepList normalizers, StepList pre_tokenizers) {
    if (!Field(model, "vocab").is_object()) return Damaged("it lacks model.vocab");
    if (const std::string_view prefix = Text(Field(model, "continuing_subword_prefix")); prefix != "##") {
      return Unsupported(Cat("WordPiece with the prefix ", Quoted(prefix)));
    }
    if (pre_tokenizers.size() != 1 || TypeOf(*pre_tokenizers[0]) != "BertPreTokenizer") {
      return Unsupported("WordPiece with another pre-tokenizer than BertPreTokenizer");
    }
    for (const Json* step : normalizers) RETURN_IF_ERROR(ReadBertNormalizer(*step));
    const Json& longest = Field(model, "max_input_chars_per_word");
    if (longest.is_number_unsigned()) tokenizer_.max_word_characters = longest.get<size_t>();
    RETURN_IF_ERROR(CheckTokenizerLimit(tokenizer_.path, "characters in a word", tokenizer_.max_word_characters,
                                        kMaxWordCharacters));
    tokenizer_.alphabet = schema::Alphabet::WordPieces;
    tokenizer_.merges.emplace();
    return ReadVocabulary(model);
  }

  absl::Status ReadBertNormalizer(const Json& step) {
    if (TypeOf(step) != "BertNormalizer" || std::exchange(normalizes_, true)) {
      return Unsupported(Cat("WordPiece with the normalizer ", Quoted(TypeOf(step))));
    }
    BertNormalizer& normalizer = tokenizer_.bert_normalizer.emplace();
    normalizer.clean = Flag(step, "clean_text", true);
    normalizer.space_ideographs = Flag(step, "handle_chinese_chars", true);
    if (Field(step, "strip_accents").is_boolean()) normalizer.strip_accents = Flag(step, "strip_accents");
    normalizer.lowercase = Flag(step, "lowercase", true);
    return absl::OkStatus();
  }

  absl::Status ReadBpe(const Json& model, StepList normalizers, StepList pre_tokenizers) {
    RETURN_IF_ERROR(CheckBpe(model));
    for (const Json* step : normalizers) RETURN_IF_ERROR(ReadNormalizer(*step));
    for (const Json* step : pre_tokenizers) RETURN_IF_ERROR(ReadPreTokenizer(*step));
    if (!spaces_are_marked_ && !IsByteLevel()) return Unsupported("BPE with neither ByteLevel nor a mark for spaces");
    RETURN_IF_ERROR(ReadVocabulary(model));
    return ReadMerges(Field(model, "merges"));
  }

  absl::Status CheckBpe(const Json& model) const {
    const std::string_view type = TypeOf(model);
    if (!type.empty() && type != "BPE") return Unsupported(Cat("the model ", Quoted(type)));
    if (!Field(model, "vocab").is_object() || !Field(model, "merges").is_array()) {
      return Damaged("it lacks model.vocab or model.merges");
    }
    for (const char* key : {"continuing_subword_prefix", "end_of_word_suffix"}) {
      if (!Text(Field(model, key)).empty()) return Unsupported(key);
    }
    return absl::OkStatus();
  }

  absl::Status ReadNormalizer(const Json& step) {
    const std::string_view type = TypeOf(step);
    if (type == "NFC") {
      tokenizer_.nfc = true;
    } else if (type == "Prepend" && Text(Field(step, "prepend")) == unicode::kSpaceMark && !prepends_) {
      tokenizer_.dummy_prefix = schema::DummyPrefix::EachStretch;
      prepends_ = true;
    } else if (type == "Replace" && MatchesOneSpace(step) && Text(Field(step, "content")) == unicode::kSpaceMark) {
      spaces_are_marked_ = true;
    } else {
      return Unsupported(Cat("the normalizer ", Quoted(type)));
    }
    normalizes_ = true;
    return absl::OkStatus();
  }

  absl::Status ReadPreTokenizer(const Json& step) {
    const std::string_view type = TypeOf(step);
    if (IsByteLevel()) return Unsupported(Cat("the pre-tokenizer ", Quoted(type), " after ByteLevel"));
    if (type == "ByteLevel") return ReadByteLevel(step);
    if (type == "Metaspace") return ReadMetaspace(step);
    if (type == "Split") return ReadSplit(step);
    if (type != "Digits") return Unsupported(Cat("the pre-tokenizer ", Quoted(type)));
    tokenizer_.patterns.push_back(Flag(step, "individual_digits") ? patterns::kEachDigit : patterns::kDigits);
    return absl::OkStatus();
  }

  absl::Status ReadByteLevel(const Json& step) {
    if (spaces_are_marked_ || prepends_) return Unsupported("ByteLevel together with a mark for spaces");
    if (Flag(step, "add_prefix_space")) return Unsupported("ByteLevel with add_prefix_space");
    tokenizer_.alphabet = schema::Alphabet::Bytes;
    if (Flag(step, "use_regex", true)) tokenizer_.patterns.push_back(patterns::kGpt2);
    return absl::OkStatus();
  }

  absl::Status ReadMetaspace(const Json& step) {
    if (normalizes_ || !tokenizer_.patterns.empty()) return Unsupported("Metaspace after another step");
    const std::string_view mark = Text(Field(step, "replacement"));
    if (mark != unicode::kSpaceMark) return Unsupported(Cat("Metaspace with the replacement ", Quoted(mark)));
    const std::string_view scheme =
        Flag(step, "add_prefix_space", true) ? Text(Field(step, "prepend_scheme")) : "never";
    if (scheme == "first") {
      tokenizer_.dummy_prefix = schema::DummyPrefix::AtStart;
    } else if (scheme == "always" || scheme.empty()) {
      tokenizer_.dummy_prefix = schema::DummyPrefix::EachStretch;
    } else if (scheme != "never") {
      return Unsupported(Cat("the prepend_scheme ", Quoted(scheme)));
    }
    tokenizer_.space_serves_as_prefix = spaces_are_marked_ = true;
    if (Flag(step, "split", true)) tokenizer_.patterns.push_back(patterns::kBeforeEachSpace);
    return absl::OkStatus();
  }

  absl::Status ReadSplit(const Json& step) {
    if (Flag(step, "invert")) return Unsupported("an inverted Split");
    // Gemma splits at spaces after its normalizer has left none.
    if (spaces_are_marked_) return MatchesOneSpace(step) ? absl::OkStatus() : Unsupported("Split of marked spaces");
    const std::string_view behavior = Text(Field(step, "behavior"));
    if (behavior != "Isolated") return Unsupported(Cat("Split with the behavior ", Quoted(behavior)));
    const std::string_view regex = Text(Field(Field(step, "pattern"), "Regex"));
    const auto* const known = std::ranges::find(patterns::kAll, regex);
    if (known == patterns::kAll.end()) {
      const std::string_view literal = Text(Field(Field(step, "pattern"), "String"));
      return Unsupported(Cat("Split with the pattern ", Quoted(regex.empty() ? literal : regex)));
    }
    tokenizer_.patterns.push_back(*known);
    return absl::OkStatus();
  }

  absl::Status ReadVocabulary(const Json& model) {
    const bool byte_fallback = Flag(model, "byte_fallback");
    const std::string_view unknown = Text(Field(model, "unk_token"));
    tokenizer_.whole_words = Flag(model, "ignore_merges");
    tokenizer_.fuse_unknown = Flag(model, "fuse_unk");
    for (const auto& [spelling, id] : Field(model, "vocab").get_ref<const Json::object_t&>()) {
      ASSIGN_OR_RETURN(TokenDescription* const token, json_fields::TokenAt(id, tokenizer_.path, tokenizer_));
      if (token->mergeable) return Damaged(Cat("two tokens have the id ", id.get<int32_t>()));
      *token = {.spelling = spelling, .kind = schema::TokenKind::Text, .mergeable = true};
      token->is_byte = byte_fallback && ByteOfSpelling(spelling);
      if (!unknown.empty() && spelling == unknown) tokenizer_.unknown = id.get<int32_t>();
    }
    return absl::OkStatus();
  }

  // Each is "left right" or, in newer files, ["left", "right"].
  absl::Status ReadMerges(const Json& entries) {
    RETURN_IF_ERROR(CheckTokenizerLimit(tokenizer_.path, "merges", entries.size(), kMaxMerges));
    std::unordered_set<std::string_view> spellings(tokenizer_.tokens.size());
    for (const TokenDescription& token : tokenizer_.tokens) {
      if (!token.spelling.empty()) spellings.insert(token.spelling);
    }
    std::vector<MergeDescription>& merges = tokenizer_.merges.emplace();
    merges.reserve(entries.size());
    for (const Json& entry : entries) {
      if (Text(entry).starts_with("#version")) continue;
      std::optional<MergeDescription> merge = ParseMerge(Text(entry));
      if (entry.is_array() && entry.size() == 2) merge = {std::string(Text(entry[0])), std::string(Text(entry[1]))};
      if (!merge || !spellings.contains(merge->left) || !spellings.contains(merge->right) ||
          !spellings.contains(merge->left + merge->right)) {
        return Damaged(Cat("merge ", merges.size(), " does not join two tokens into a third"));
      }
      merges.push_back(*std::move(merge));
    }
    return absl::OkStatus();
  }

  absl::Status ReadAddedToken(const Json& entry) {
    if (!Field(entry, "content").is_string()) return Damaged("an added token has no content");
    ASSIGN_OR_RETURN(TokenDescription* const token,
                     json_fields::TokenAt(Field(entry, "id"), tokenizer_.path, tokenizer_));
    // The library normalizes such a token's own text too, and so gives it the prefix.
    const Match normalized = prepends_ ? Match::kNormalizedWithPrefix : Match::kNormalized;
    const bool is_normalized = normalizes_ && Flag(entry, "normalized");
    json_fields::DescribeAddedToken(entry, is_normalized ? normalized : Match::kRaw, *token);
    token->sees_space_marks = is_normalized && spaces_are_marked_;
    return absl::OkStatus();
  }

  absl::Status ReadPostProcessor(const Json& step) {
    const std::string_view type = TypeOf(step);
    if (type == "ByteLevel") return absl::OkStatus();
    if (type == "BertProcessing") {
      const auto spelling = [&](const char* key) {
        const Json& pair = Field(step, key);
        return pair.is_array() && !pair.empty() ? Text(pair[0]) : "";
      };
      CloseWith(spelling("sep"));
      return OpenWith(spelling("cls"));
    }
    if (type != "TemplateProcessing") return Unsupported(Cat("the post-processor ", Quoted(type)));
    bool after_text = false;
    for (const Json& part : Field(step, "single")) {
      const std::string_view spelling = Text(Field(Field(part, "SpecialToken"), "id"));
      if (!part.contains("SpecialToken")) {
        after_text = true;
      } else if (after_text) {
        CloseWith(spelling);
      } else {
        RETURN_IF_ERROR(OpenWith(spelling));
      }
    }
    return absl::OkStatus();
  }

  absl::Status OpenWith(std::string_view spelling) {
    if (std::exchange(tokenizer_.add_bos, true)) return Unsupported("more than one token before each text");
    tokenizer_.named_tokens["bos_token"] = spelling;
    return absl::OkStatus();
  }

  void CloseWith(std::string_view spelling) {
    tokenizer_.add_eos = true;
    tokenizer_.closing_spelling = spelling;
  }

  // Some of Mistral's files were converted with Llama 3's pattern, which their models were not trained with.
  void RepairTekkenPattern() {
    constexpr size_t kTekkenTokens = 131072;
    const bool is_tekken = tokenizer_.tokens.size() >= kTekkenTokens && tokenizer_.tokens[3].spelling == "[INST]";
    if (is_tekken) std::ranges::replace(tokenizer_.patterns, patterns::kLlama3, patterns::kTekken);
  }

  TokenizerDescription tokenizer_;
  bool normalizes_ = false;
  bool prepends_ = false;
  bool spaces_are_marked_ = false;
};

}  // namespace

absl::StatusOr<TokenizerDescription> ReadTokenizerJson(const std::filesystem::path& path) {
  ASSIGN_OR_RETURN(const Json root, ReadJsonFile(path, kMaxTokenizerFileBytes));
  return JsonReader(path).Read(root);
}

}  // namespace gemcut
