#include "frontend/hub/tower_files.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "frontend/checkpoint/file_names.h"
#include "frontend/hub/offers.h"

namespace gemcut::hub {

std::vector<std::string> FolderTowerFiles(const Listing& listing, const std::string& prefix) {
  std::vector<std::string> files = {prefix + kProcessorConfig, prefix + kPreprocessorConfig};
  std::erase_if(files, [&](const std::string& path) { return !listing.files.contains(path); });
  return files;
}

// A repository of several models names each one's mmproj after it.
std::vector<std::string> GgufTowerFiles(const Listing& listing, const std::string& model) {
  const auto folder_of = [](const std::string& path) { return std::filesystem::path(path).parent_path(); };
  std::vector<Offer> offers = ListOffers(listing);
  const auto own = std::ranges::find(offers, model, &Offer::path);
  const std::string series = own == offers.end() ? "" : own->series;
  std::erase_if(offers, [&](const Offer& offer) {
    const std::filesystem::path folder = folder_of(offer.path);
    return !absl::StrContains(absl::AsciiStrToLower(offer.stem), "mmproj") ||
           (folder != folder_of(model) && folder != folder_of(model).parent_path());
  });
  const auto rank = [&](const Offer& offer) {
    constexpr std::array<std::string_view, 4> kTypes = {"F16", "BF16", "Q8_0", "F32"};
    return std::tuple(folder_of(offer.path) != folder_of(model), !absl::StrContains(offer.series, series),
                      std::ranges::find(kTypes, offer.quant) - kTypes.begin());
  };
  if (offers.empty()) return {};
  return {std::ranges::min(offers, {}, rank).path};
}

}  // namespace gemcut::hub
