// Folders of tokenizer files that a test may change.
#pragma once

#include <nlohmann/json.hpp>

#include "tests/frontend/tokenizer/load.h"

namespace gemcut {

// A copy of a fixture, to add files to or change.
class Folder : public ScratchFolder {
 public:
  explicit Folder(std::string_view fixture) { std::filesystem::copy(TokenizerFixture(fixture), path()); }

  void Patch(std::string_view patch, std::string_view name = "tokenizer.json") const {
    nlohmann::json json = nlohmann::json::parse(Contents(path() / name));
    json.merge_patch(nlohmann::json::parse(patch));
    Write(name, json.dump());
  }
  void Remove(std::string_view name) const { std::filesystem::remove(path() / name); }
  LoadedTokenizer Load() const { return LoadedTokenizer(path()); }
  std::string Error() const { return ErrorOf(ReadTokenizerAt(path())); }
};

}  // namespace gemcut
