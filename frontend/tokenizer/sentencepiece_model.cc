// tokenizer.model: a protocol buffer, of which only the few fields below matter (see sentencepiece_model.proto).
#include <bit>
#include <cstring>

#include "absl/functional/function_ref.h"
#include "frontend/tokenizer/description.h"

namespace gemcut {
namespace {

enum ModelField { kPiece = 1, kTrainer = 2, kNormalizer = 3 };
enum PieceField { kSpelling = 1, kScore = 2, kType = 3 };
enum TrainerField { kModelType = 3, kSpaceIsSuffix = 24, kBosPiece = 46, kEosPiece = 47 };
enum NormalizerField { kName = 1, kCharacterMap = 2, kAddDummyPrefix = 3, kRemoveExtraSpaces = 4, kEscapeSpaces = 5 };
enum ModelType { kUnigram = 1, kBpe = 2 };
enum PieceType { kNormal = 1, kUnknown = 2 };

struct Field {
  uint64_t number = 0;
  uint64_t value = 0;      // A number's bits.
  std::string_view bytes;  // The contents of a string or a message.
};

std::optional<uint64_t> TakeVarint(std::string_view& rest) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64 && !rest.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(rest.front());
    rest.remove_prefix(1);
    value |= uint64_t{byte & 0x7Fu} << shift;
    if (byte < 0x80) return value;
  }
  return std::nullopt;
}

std::optional<Field> TakeField(std::string_view& rest) {
  enum WireType { kVarint = 0, kFixed64 = 1, kSized = 2, kFixed32 = 5 };
  const std::optional<uint64_t> tag = TakeVarint(rest);
  if (!tag || *tag / 8 == 0) return std::nullopt;
  const uint64_t type = *tag % 8;
  Field field{.number = *tag / 8};
  if (type == kVarint || type == kSized) {
    const std::optional<uint64_t> value = TakeVarint(rest);
    if (!value || (type == kSized && *value > rest.size())) return std::nullopt;
    field.value = *value;
    if (type == kSized) field.bytes = rest.substr(0, *value);
    rest.remove_prefix(field.bytes.size());
    return field;
  }
  const size_t size = type == kFixed32 ? 4 : 8;
  if ((type != kFixed32 && type != kFixed64) || rest.size() < size) return std::nullopt;
  std::memcpy(&field.value, rest.data(), size);
  rest.remove_prefix(size);
  return field;
}

class ModelReader {
 public:
  explicit ModelReader(const std::filesystem::path& path) : tokenizer_{.path = path, .add_bos = true} {}

  absl::StatusOr<TokenizerDescription> Read(std::string_view file) && {
    // The options come last in the file, so one that was cut between two pieces lacks them.
    std::optional<std::string_view> trainer, normalizer;
    size_t pieces = 0;
    RETURN_IF_ERROR(ForEachField(file, [&](const Field& field) {
      if (field.number == kPiece) ++pieces;
      if (field.number == kTrainer) trainer = field.bytes;
      if (field.number == kNormalizer) normalizer = field.bytes;
    }));
    if (!trainer || !normalizer) return Damaged();
    RETURN_IF_ERROR(CheckTokenizerLimit(tokenizer_.path, "tokens", pieces, kMaxTokens));
    RETURN_IF_ERROR(ReadTrainer(*trainer));
    RETURN_IF_ERROR(ReadNormalizer(*normalizer));
    while (const std::optional<Field> field = TakeField(file)) {
      if (field->number == kPiece) RETURN_IF_ERROR(ReadPiece(field->bytes));
    }
    return std::move(tokenizer_);
  }

 private:
  absl::Status Damaged() const {
    return gemcut::Damaged(tokenizer_.path, "it is cut short, or is not a SentencePiece model");
  }
  absl::Status Unsupported(std::string_view feature) const { return UnsupportedTokenizer(tokenizer_.path, feature); }

  absl::Status ForEachField(std::string_view message, absl::FunctionRef<void(const Field&)> visit) const {
    while (!message.empty()) {
      const std::optional<Field> field = TakeField(message);
      if (!field) return Damaged();
      visit(*field);
    }
    return absl::OkStatus();
  }

  absl::Status ReadTrainer(std::string_view message) {
    uint64_t model_type = kUnigram;
    bool space_is_suffix = false;
    RETURN_IF_ERROR(ForEachField(message, [&](const Field& field) {
      if (field.number == kModelType) model_type = field.value;
      if (field.number == kSpaceIsSuffix) space_is_suffix = field.value != 0;
      if (field.number == kBosPiece) bos_piece_ = field.bytes;
      if (field.number == kEosPiece) eos_piece_ = field.bytes;
    }));
    if (model_type == kUnigram) return Unsupported("the model \"Unigram\"");
    if (model_type != kBpe) return Unsupported(Cat("the model type ", model_type));
    return space_is_suffix ? Unsupported("treat_whitespace_as_suffix") : absl::OkStatus();
  }

  absl::Status ReadNormalizer(std::string_view message) {
    std::string_view name, character_map;
    bool add_dummy_prefix = true, remove_extra_spaces = true, escape_spaces = true;
    RETURN_IF_ERROR(ForEachField(message, [&](const Field& field) {
      if (field.number == kName) name = field.bytes;
      if (field.number == kCharacterMap) character_map = field.bytes;
      if (field.number == kAddDummyPrefix) add_dummy_prefix = field.value != 0;
      if (field.number == kRemoveExtraSpaces) remove_extra_spaces = field.value != 0;
      if (field.number == kEscapeSpaces) escape_spaces = field.value != 0;
    }));
    if (!character_map.empty()) return Unsupported(Cat("the normalizer ", Quoted(name)));
    if (remove_extra_spaces) return Unsupported("remove_extra_whitespaces");
    if (!escape_spaces) return Unsupported("escape_whitespaces = false");
    if (add_dummy_prefix) tokenizer_.dummy_prefix = schema::DummyPrefix::EachStretch;
    tokenizer_.later_space_serves_as_prefix = true;
    return absl::OkStatus();
  }

  absl::Status ReadPiece(std::string_view message) {
    std::string_view spelling;
    float score = 0;
    int64_t type = kNormal;
    RETURN_IF_ERROR(ForEachField(message, [&](const Field& field) {
      if (field.number == kSpelling) spelling = field.bytes;
      if (field.number == kScore) score = std::bit_cast<float>(static_cast<uint32_t>(field.value));
      if (field.number == kType) type = static_cast<int64_t>(field.value);
    }));
    std::optional<TokenDescription> token = TokenOfType(spelling, score, type);
    if (!token) return Damaged();
    if (type == kUnknown) {
      tokenizer_.unknown = static_cast<int32_t>(tokenizer_.tokens.size());
      tokenizer_.named_tokens["unk_token"] = spelling;
    } else if (token->kind == schema::TokenKind::Control) {
      if (spelling == bos_piece_) tokenizer_.named_tokens["bos_token"] = spelling;
      if (spelling == eos_piece_) tokenizer_.named_tokens["eos_token"] = spelling;
    }
    tokenizer_.tokens.push_back(*std::move(token));
    return absl::OkStatus();
  }

  TokenizerDescription tokenizer_;
  std::string_view bos_piece_ = "<s>";
  std::string_view eos_piece_ = "</s>";
};

}  // namespace

absl::StatusOr<TokenizerDescription> ReadSentencePieceModel(const std::filesystem::path& path) {
  ASSIGN_OR_RETURN(const std::string file, ReadFile(path, kMaxTokenizerFileBytes));
  RETURN_IF_ERROR(CheckNotPlaceholder(path, AsBytes(file)));
  return ModelReader(path).Read(file);
}

}  // namespace gemcut
