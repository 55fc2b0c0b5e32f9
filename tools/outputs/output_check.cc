#include "tools/outputs/output_check.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "frontend/checkpoint/layouts.h"
#include "runtime/platform/file.h"
#include "runtime/platform/input_log.h"

namespace gemcut {
namespace {

bool AreOneFile(const std::filesystem::path& a, const std::filesystem::path& b) {
  std::error_code ignored;
  return std::filesystem::equivalent(a, b, ignored);
}

// No checkpoint has such files, so they are what an earlier command left beside it.
bool IsResult(const std::filesystem::path& file) {
  constexpr std::array kExtensions = {".gemcut", ".npy", ".mlir", ".html"};
  return std::ranges::count(kExtensions, file.extension().native()) > 0;
}

// A model's files are at most one folder down, and in Hugging Face's cache they are links.
bool IsFileOfFolder(const std::filesystem::path& file, const std::filesystem::path& folder) {
  const auto is_it = [&](const std::filesystem::path& entry) { return !IsResult(entry) && AreOneFile(entry, file); };
  return std::ranges::any_of(Glob(folder, "*"), [&](const std::filesystem::path& entry) {
    return is_it(entry) || std::ranges::any_of(Glob(entry, "*"), is_it);
  });
}

bool HoldsWeights(const std::filesystem::path& path) {
  const std::string extension = absl::AsciiStrToLower(path.extension().native());
  const auto file = MappedFile::Open(path);
  return file.ok() &&
         (extension == ".gguf" || extension == ".safetensors" || AsText((*file)->bytes()).starts_with("GGUF"));
}

}  // namespace

absl::Status CheckOutputSparesInputs(const std::filesystem::path& output,
                                     const std::vector<std::filesystem::path>& models,
                                     const std::vector<std::filesystem::path>& inputs) {
  std::error_code error;
  const std::filesystem::path target = std::filesystem::canonical(output, error);
  if (error) return absl::OkStatus();
  const auto refuse = [&](const char* why) {
    return Invalid("the output would replace ", output, ", which ", why, "; choose another name");
  };
  for (const std::filesystem::path& model : models) {
    if (AreOneFile(model, target) || IsFileOfFolder(target, ResolveCheckpoint(model).value_or(model))) {
      return refuse("belongs to the model");
    }
  }
  if (std::ranges::any_of(inputs, std::bind_front(AreOneFile, target))) return refuse("this command reads");
  return HoldsWeights(output) || HoldsWeights(target) ? refuse("holds a model's weights") : absl::OkStatus();
}

}  // namespace gemcut
