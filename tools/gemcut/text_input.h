// Reads text files and standard input, in any supported encoding.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/platform/saved_text.h"

namespace gemcut::cli {

// Decodes a file, or standard input if `path` is "-".
absl::StatusOr<std::string> ReadText(const std::filesystem::path& path, LineEnds line_ends = LineEnds::kLineFeed);

struct TextList {
  std::vector<std::string> texts = {};
  std::string file = {};  // If they are its lines.

  std::string NameOf(size_t index) const {
    return file.empty() ? Cat("text ", index + 1) : Cat("line ", index + 1, " of ", file);
  }
};

// The `arguments`, or else the lines of `file` or of the piped input. An empty line is a text too, so that results keep
// the lines' numbers.
absl::StatusOr<TextList> ReadTextList(const std::vector<std::string>& arguments,
                                      const std::optional<std::string>& file);

// Reads and validates a chat template's file. If no such file exists, returns the argument, which is a template's name
// or empty.
absl::StatusOr<std::string> ReadTemplateSource(const std::string& path);

// The compiler is another process, which cannot read this one's standard input. If `path` is "-", a pipe or a device,
// this copies its text to a file that lasts until the program ends. It returns the path to give the compiler.
absl::StatusOr<std::string> FileForCompiler(const std::string& path);

// Removes the final line end, which editors and `echo` add.
std::string WithoutLastLineEnd(std::string text);

// The value of --ids: at least one number, separated by commas or spaces.
absl::StatusOr<std::vector<int32_t>> ParseIds(const std::string& list);

}  // namespace gemcut::cli
