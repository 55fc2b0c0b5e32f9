// Text to token ids and back.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/platform/file.h"
#include "runtime/text/tokenizer/prompt.h"

namespace gemcut {

struct EncodeOptions {
  // Starts the ids with BOS, if the vocabulary calls for one and the text does not begin with it.
  bool add_bos = true;
  // Whether text such as "<eos>" becomes that control token. In a Prompt, only trusted text can.
  bool parse_special = false;
  // Limits the number of ids. Encoding stops soon after reaching it.
  size_t max_tokens = SIZE_MAX;
};

// How far past a limit tokens are counted, so that an error can say how many there are.
inline constexpr size_t kCountedExcess = 4096;

// The tokens of a text for an encoder model.
struct EnclosedText {
  std::vector<int32_t> ids;
  size_t dropped = 0;          // The tokens cut from the end of the text.
  bool may_drop_more = false;  // Counting stopped at kCountedExcess.
};

// Cheap to copy, and safe to use from several threads.
class Tokenizer {
 public:
  static constexpr size_t kMaxTextBytes = size_t{256} << 20;

  // `bytes` holds a tokenizer.fbs buffer. It is used in place, so it must outlive the tokenizer and its copies.
  static absl::StatusOr<Tokenizer> Open(Bytes bytes);

  // Takes any bytes: those that are not UTF-8 become byte tokens.
  absl::StatusOr<std::vector<int32_t>> Encode(std::string_view text, EncodeOptions options = {}) const;

  // Gives the ids of the joined text, except that a control token must lie wholly in trusted pieces.
  absl::StatusOr<std::vector<int32_t>> Encode(const Prompt& prompt,
                                              EncodeOptions options = {.parse_special = true}) const;

  // Encodes the text between [CLS] and [SEP], or BOS and EOS. Beyond `max_tokens` in total, the text is truncated and
  // the closing token is kept.
  absl::StatusOr<EnclosedText> EncodeEnclosed(std::string_view text, size_t max_tokens,
                                              EncodeOptions options = {}) const;

  // The text of a whole sequence, as StreamDecoder gives it.
  std::string Decode(std::span<const int32_t> ids) const;

  int32_t size() const;
  // The bytes that a token stands for, which need not be whole characters; for a control token, its name.
  // Empty for an id outside the vocabulary.
  std::string_view TokenText(int32_t id) const;
  bool IsControl(int32_t id) const;

  std::optional<int32_t> bos_id() const;
  std::optional<int32_t> eos_id() const;
  bool adds_bos() const;
  // The tokens that end a reply, in ascending order. A checkpoint's generation settings may list more.
  std::vector<int32_t> end_of_turn_ids() const;

  // Jinja source, or the name of a built-in template. Empty if the checkpoint has no template of that name.
  std::string_view chat_template(std::string_view name = "default") const;
  std::map<std::string_view, std::string_view> chat_templates() const;
  // The special tokens as a template sees them: {"bos_token": "<s>", "eos_token": "</s>", ...}.
  std::map<std::string, std::string> template_variables() const;

 private:
  friend class StreamDecoder;
  struct State;
  Tokenizer() = default;

  std::shared_ptr<const State> state_;
};

// Turns ids into text as they arrive. Every chunk is valid UTF-8: a character is held back until it is whole, and
// bytes that form none become U+FFFD. Control tokens and ids outside the vocabulary give no text.
class StreamDecoder {
 public:
  enum class Position {
    kStart,        // A whole text or a chat reply: the space that the encoder puts in front is dropped.
    kContinuation  // What follows a raw prompt: a leading space is real.
  };

  explicit StreamDecoder(Tokenizer tokenizer, Position position = Position::kStart);

  std::string Push(int32_t id);
  // Ends the text. An unfinished character becomes U+FFFD.
  std::string Flush();

 private:
  Tokenizer tokenizer_;
  bool drop_space_;
  std::string unfinished_;
};

}  // namespace gemcut
