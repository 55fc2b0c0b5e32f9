#include "frontend/gguf/parts.h"

#include "absl/strings/match.h"
#include "frontend/checkpoint/errors.h"
#include "frontend/checkpoint/limits.h"

namespace gemcut {
namespace {

namespace fs = std::filesystem;

struct Place {
  int32_t index = 0;
  int32_t count = 1;

  bool operator==(const Place&) const = default;
  std::string Describe() const { return Cat("part ", index + 1, " of ", count); }
  std::string Suffix() const { return SplitName{.count = count}.Part(index + 1); }
};

absl::StatusOr<Place> ReadPlace(const GgufFile& file) {
  ASSIGN_OR_RETURN(const int32_t count, file.Get<int32_t>("split.count", 1));
  if (count == 0 || count == 1) return Place{};  // Merging the parts leaves a count of 0.
  if (count > kMaxFiles) return OverLimit(file.path(), "parts", count, kMaxFiles);
  ASSIGN_OR_RETURN(const int32_t index, file.Get<int32_t>("split.no"));
  if (index < 0 || index >= count) return Damaged(file.path(), Cat("split.no is ", index, " and split.count ", count));
  return Place{index, count};
}

fs::path PartPath(const fs::path& sibling, Place place) {
  return sibling.parent_path() / (GgufModelName(sibling) + place.Suffix());
}

absl::StatusOr<std::unique_ptr<GgufFile>> OpenPart(const fs::path& path, Place expected) {
  absl::StatusOr<std::unique_ptr<GgufFile>> part = GgufFile::Open(path);
  if (absl::IsNotFound(part.status())) {
    return Invalid(path, ", ", expected.Describe(), " of the model, is missing; download it beside the others");
  }
  RETURN_IF_ERROR(part.status());
  ASSIGN_OR_RETURN(const Place place, ReadPlace(**part));
  if (place == expected) return part;
  return Invalid(path, " holds ", place.Describe(), ", not ", expected.Describe(), "; download it again");
}

absl::Status CheckTensorCount(const std::vector<std::shared_ptr<const GgufFile>>& parts) {
  int64_t found = 0;
  for (const auto& part : parts) found += std::ssize(part->tensors());
  ASSIGN_OR_RETURN(const int64_t expected, parts[0]->Get<int64_t>("split.tensors.count", found));
  if (found == expected) return absl::OkStatus();
  return Invalid(parts[0]->path(), " expects ", expected, " tensors, but its parts hold ", found,
                 "; download all the parts from one place");
}

}  // namespace

std::string GgufModelName(const fs::path& path) {
  const std::string name =
      (absl::EqualsIgnoreCase(path.extension().string(), ".gguf") ? path.stem() : path.filename()).string();
  const std::optional<SplitName> split = SplitName::Parse(name + ".gguf");
  return split ? split->stem : name;
}

absl::StatusOr<std::vector<std::shared_ptr<const GgufFile>>> OpenGgufParts(const fs::path& path) {
  ASSIGN_OR_RETURN(const std::shared_ptr<const GgufFile> named, GgufFile::Open(path));
  ASSIGN_OR_RETURN(const Place place, ReadPlace(*named));
  if (place.count == 1) return std::vector{named};
  if (!path.string().ends_with(place.Suffix())) {
    const Place next = {(place.index + 1) % place.count, place.count};
    return Invalid(path, " is ", place.Describe(), " of a split model, renamed or joined to the others, and needs ",
                   PartPath(path, next).filename(), "; keep the parts as separate files with their original names");
  }
  std::vector<std::shared_ptr<const GgufFile>> parts(place.count, named);
  for (Place other = {0, place.count}; other.index < place.count; ++other.index) {
    if (other == place) continue;
    ASSIGN_OR_RETURN(parts[other.index], OpenPart(PartPath(path, other), other));
  }
  RETURN_IF_ERROR(CheckTensorCount(parts));
  return parts;
}

}  // namespace gemcut
