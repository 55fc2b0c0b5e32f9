// Opens the tokenizer of a GGUF file or a folder, with no need for a model beside it.
#pragma once

#include "frontend/gguf/config.h"
#include "frontend/gguf/gguf.h"
#include "frontend/gguf/metadata.h"
#include "frontend/tokenizer/read_tokenizer.h"
#include "models/registry.h"
#include "runtime/text/tokenizer/tokenizer.h"
#include "tests/support/testing.h"

namespace gemcut {

using Ids = std::vector<int32_t>;

inline constexpr EncodeOptions kPlain{.add_bos = false, .parse_special = false};
inline constexpr EncodeOptions kSpecial{.add_bos = false, .parse_special = true};

inline std::filesystem::path TokenizerFixture(std::string_view name) { return Fixture("tokenizers") / name; }

inline std::string Contents(const std::filesystem::path& path) { return Must(ReadFile(path, 64 << 20)); }

inline absl::StatusOr<std::string> ReadTokenizerAt(const std::filesystem::path& path) {
  Checkpoint checkpoint{.path = path};
  if (path.extension() == ".gguf") {
    ASSIGN_OR_RETURN(checkpoint.gguf, GgufFile::Open(path));
    checkpoint.family = FindGgufFamily(MetadataOf(*checkpoint.gguf), models::Registry());
  }
  return ReadTokenizer(checkpoint);
}

// A tokenizer with the buffer that it reads.
class LoadedTokenizer {
 public:
  explicit LoadedTokenizer(const std::filesystem::path& path)
      : buffer_(Must(ReadTokenizerAt(path))), tokenizer_(Must(Tokenizer::Open(AsBytes(buffer_)))) {}
  LoadedTokenizer(const LoadedTokenizer&) = delete;
  LoadedTokenizer& operator=(const LoadedTokenizer&) = delete;

  const Tokenizer& operator*() const { return tokenizer_; }
  const Tokenizer* operator->() const { return &tokenizer_; }

  int32_t Id(std::string_view text) const {
    for (int32_t id = 0; id < tokenizer_.size(); ++id) {
      if (tokenizer_.TokenText(id) == text) return id;
    }
    throw std::runtime_error(Cat("no token is ", text));
  }

 private:
  std::string buffer_;
  Tokenizer tokenizer_;
};

}  // namespace gemcut
