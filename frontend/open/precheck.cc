#include "frontend/open/precheck.h"

#include <algorithm>

#include "frontend/gguf/checkpoint.h"
#include "frontend/gguf/config.h"
#include "frontend/gguf/metadata.h"
#include "frontend/huggingface/config.h"
#include "frontend/huggingface/folder.h"
#include "frontend/quantized/weights.h"

namespace gemcut {

absl::Status PrecheckHfFolder(const std::filesystem::path& folder, Families families) {
  ASSIGN_OR_RETURN(const Settings settings, ReadFolderConfig(folder));
  ASSIGN_OR_RETURN(HfConfig config, ReadHfConfig(settings, families));
  return CheckQuantization(settings, *config.family, config.model);
}

absl::StatusOr<std::unique_ptr<GgufFile>> OpenGgufHeader(const std::filesystem::path& start) {
  absl::StatusOr<std::unique_ptr<GgufFile>> header = GgufFile::Open(start);
  if (header.ok()) return header;
  ASSIGN_OR_RETURN(const auto file, MappedFile::Open(start));
  return AsText(file->bytes()).starts_with("GGUF") ? absl::OutOfRangeError(header.status().message()) : header.status();
}

absl::StatusOr<ModelConfig> PrecheckGguf(const std::vector<std::filesystem::path>& starts, Families families) {
  std::vector<std::unique_ptr<GgufFile>> parts;
  std::vector<GgufTensor> tensors;
  for (const std::filesystem::path& start : starts) {
    ASSIGN_OR_RETURN(parts.emplace_back(), OpenGgufHeader(start));
    tensors.insert(tensors.end(), parts.back()->tensors().begin(), parts.back()->tensors().end());
  }
  ASSIGN_OR_RETURN(const Family* family, CheckGgufHeader(*parts.front(), families));
  ASSIGN_OR_RETURN(ModelConfig config, ReadGgufConfig(MetadataOf(*parts.front()), *family, /*rope_divisors=*/{}));

  // A side file may carry all the metadata of its model, with only some of the tensors.
  std::vector<std::string> modules = {"token_embd", "blk.0", Cat("blk.", config.layers.size() - 1)};
  if (config.per_layer_size > 0) modules.emplace_back("per_layer_token_embd");
  for (const std::string& module : modules) {
    const auto is_in_module = [prefix = module + "."](const GgufTensor& t) { return t.name.starts_with(prefix); };
    if (std::ranges::none_of(tensors, is_in_module)) {
      return Invalid(starts.front(), " has no tensor of ", module, ", so it is a side file or only part of a model; ",
                     "name the GGUF file of a whole model");
    }
  }
  for (const auto& part : parts) RETURN_IF_ERROR(ReadGgufRecords(*part, *family).status());
  return config;
}

}  // namespace gemcut
