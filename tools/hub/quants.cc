#include "tools/hub/quants.h"

#include <algorithm>
#include <array>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "tools/hub/split_name.h"

namespace gemcut::hub {
namespace {

// Those that gemcut reads: four bits first, as the usual trade of size for quality, then upwards, and then downwards.
constexpr std::array kPreferredQuants = {"Q4_K_M", "Q4_K_S", "Q4_K",   "Q4_K_XL",   "Q4_0",   "Q4_1",   "IQ4_NL",
                                         "IQ4_XS", "NVFP4",  "MXFP4",  "MXFP4_MOE", "Q5_K_M", "Q5_K_S", "Q5_K",
                                         "Q5_0",   "Q5_1",   "Q6_K",   "Q8_0",      "BF16",   "F16",    "FP16",
                                         "F32",    "FP32",   "Q3_K_L", "Q3_K_M",    "Q3_K_S", "Q3_K",   "Q2_K"};

struct Offer {
  std::string path;   // Of the only or first part.
  std::string stem;   // The path without its part numbers and extension.
  std::string quant;  // In upper case. Empty if the name has none.
};

bool StartsWithQuant(std::string_view text) {
  for (const std::string_view prefix : {"Q", "IQ", "TQ", "MXFP", "NVFP"}) {
    if (text.starts_with(prefix) && text.size() > prefix.size() && absl::ascii_isdigit(text[prefix.size()]))
      return true;
  }
  return std::ranges::any_of(std::array{"BF16", "F16", "FP16", "F32", "FP32"},
                             [&](const char* type) { return text.starts_with(type); });
}

// "gemma-3-1b-it-q4_k_m" => "Q4_K_M"
std::string QuantIn(const std::string& stem) {
  const std::string name = absl::AsciiStrToUpper(stem);
  for (size_t start = name.size(); start-- > 0;) {
    const bool starts_word = start == 0 || !absl::ascii_isalnum(name[start - 1]);
    if (starts_word && StartsWithQuant(std::string_view(name).substr(start))) {
      return name.substr(start, name.find_first_of("-./ ", start) - start);
    }
  }
  return "";
}

// Image encoders and calibration data come as GGUF files too.
bool IsModel(const Offer& offer) {
  const std::string name = absl::AsciiStrToLower(offer.stem);
  return !absl::StrContains(name, "mmproj") && !(offer.quant.empty() && absl::StrContains(name, "imatrix"));
}

// Gemma 4's drafter for multi-token prediction, as "mtp-NAME", "NAME-MTP" or "MTP/NAME".
bool NamesDrafter(std::string_view name) {
  const std::vector<std::string> words = absl::StrSplit(absl::AsciiStrToLower(Cat(name)), absl::ByAnyChar("-_./"));
  return std::ranges::count(words, "mtp") > 0;
}

// Shortest name first, so that a plain file goes before its variants.
std::vector<Offer> ListOffers(const Listing& listing, bool of_drafters) {
  std::vector<Offer> offers;
  std::set<std::string> seen;
  for (const auto& [path, file] : listing.files) {
    if (!path.ends_with(".gguf")) continue;
    const std::optional<SplitName> split = SplitName::Parse(path);
    const std::string stem = split ? split->stem : std::string(absl::StripSuffix(path, ".gguf"));
    Offer offer{split ? split->Part(1) : path, stem, QuantIn(stem)};
    if (IsModel(offer) && seen.insert(offer.path).second) offers.push_back(std::move(offer));
  }
  // If all have the word, it is part of the model's own name.
  const auto is_other_kind = [&](const Offer& offer) { return NamesDrafter(offer.stem) != of_drafters; };
  if (of_drafters || !std::ranges::all_of(offers, is_other_kind)) std::erase_if(offers, is_other_kind);
  std::ranges::sort(offers, {}, [](const Offer& offer) { return std::pair(offer.stem.size(), offer.path); });
  return offers;
}

const Offer* FindQuant(const std::vector<Offer>& offers, const std::string& quant) {
  const auto found = std::ranges::find(offers, absl::AsciiStrToUpper(quant), &Offer::quant);
  return found == offers.end() ? nullptr : &*found;
}

// A quant, a whole file name, or the end of one, such as "UD-Q4_K_XL".
const Offer* FindWanted(const std::vector<Offer>& offers, const std::string& wanted) {
  if (const Offer* offer = FindQuant(offers, wanted)) return offer;
  const auto found = std::ranges::find_if(offers, [&](const Offer& offer) {
    return offer.path == wanted || absl::EndsWithIgnoreCase(Cat("-", offer.stem), Cat("-", wanted));
  });
  return found == offers.end() ? nullptr : &*found;
}

const Offer* FindDefault(const std::vector<Offer>& offers) {
  for (const char* quant : kPreferredQuants) {
    if (const Offer* offer = FindQuant(offers, quant)) return offer;
  }
  return offers.size() == 1 ? &offers.front() : nullptr;
}

// Also "MTP" for the default, and "MTP-Q8_0" wherever the file's name has the two.
const Offer* FindDrafter(const std::vector<Offer>& drafters, const std::string& wanted) {
  const std::string upper = absl::AsciiStrToUpper(wanted);
  if (upper == "MTP") return FindDefault(drafters);
  const Offer* offer = FindWanted(drafters, wanted);
  return offer == nullptr && upper.starts_with("MTP-") ? FindQuant(drafters, upper.substr(4)) : offer;
}

std::string Describe(const std::vector<Offer>& offers) {
  std::set<std::string> names;
  for (const Offer& offer : offers) names.insert(offer.quant.empty() ? offer.path : offer.quant);
  return absl::StrJoin(names, ", ");
}

absl::StatusOr<std::vector<std::string>> PartsOf(const Offer& offer, const ModelName& name, const Listing& listing) {
  const std::optional<SplitName> split = SplitName::Parse(offer.path);
  if (!split) return std::vector{offer.path};
  std::vector<std::string> parts;
  for (int number = 1; number <= split->count; ++number) {
    parts.push_back(split->Part(number));
    if (!listing.files.contains(parts.back())) {
      return absl::NotFoundError(Cat(name.repository, " lacks the part ", parts.back(), "; choose another quant"));
    }
  }
  return parts;
}

absl::StatusOr<std::vector<std::string>> ChooseDrafter(const ModelName& name, const Listing& listing) {
  const std::vector<Offer> drafters = ListOffers(listing, /*of_drafters=*/true);
  if (const Offer* offer = FindDrafter(drafters, name.quant)) return PartsOf(*offer, name, listing);
  if (drafters.empty()) {
    return absl::NotFoundError(Cat(name.repository, " has no MTP file; name the assistant's own repository"));
  }
  return absl::NotFoundError(Cat(name.repository, " has no ", name.quant, "; write ", name.repository,
                                 ":MTP-QUANT with one of ", Describe(drafters)));
}

}  // namespace

absl::StatusOr<std::vector<std::string>> ChooseGguf(const ModelName& name, const Listing& listing) {
  if (NamesDrafter(name.quant)) return ChooseDrafter(name, listing);
  const std::vector<Offer> offers = ListOffers(listing, /*of_drafters=*/false);
  if (offers.empty() && name.quant.empty()) {
    return absl::NotFoundError(Cat(name.repository, " has neither a GGUF model nor config.json with model.safetensors",
                                   "; choose a repository with one of those formats"));
  }
  if (offers.empty()) {
    return absl::NotFoundError(Cat(name.repository, " has no GGUF files; leave out \":", name.quant,
                                   "\" and use --quantize, or name a GGUF repository"));
  }
  const Offer* offer = name.quant.empty() ? FindDefault(offers) : FindWanted(offers, name.quant);
  if (offer != nullptr) return PartsOf(*offer, name, listing);
  return absl::NotFoundError(Cat(name.repository, " has no ", name.quant.empty() ? "usual quant" : name.quant,
                                 "; write ", name.repository, ":QUANT with one of ", Describe(offers)));
}

}  // namespace gemcut::hub
