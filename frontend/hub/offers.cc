#include "frontend/hub/offers.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <map>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "frontend/gguf/parts.h"

namespace gemcut::hub {
namespace {

// A model has at least this many times the parameters of a side file. Estimates for one model differ by less.
constexpr double kSideFileRatio = 4;

std::multiset<std::string> WordsOf(const std::string& name) {
  const std::vector<std::string> words = absl::StrSplit(absl::AsciiStrToLower(name), absl::ByAnyChar("-_./"));
  return {words.begin(), words.end()};
}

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

// "Q8_0/gemma-3-1b-it.Q8_0" => "GEMMA31BIT"
std::string SeriesOf(const std::string& stem, const std::string& quant) {
  std::string series = absl::StrReplaceAll(absl::AsciiStrToUpper(stem), {{quant, ""}});
  std::erase_if(series, [](char c) { return !absl::ascii_isalnum(c); });
  return series;
}

// Estimates the parameter count. A quant takes about one more bit for each weight than its name says.
double Parameters(const Offer& offer, double bits_if_unnamed) {
  const size_t digits = offer.quant.find_first_of("0123456789");
  if (digits == std::string::npos) return offer.bytes * 8 / bits_if_unnamed;
  return offer.bytes * 8 / (1 + std::clamp(std::strtol(offer.quant.c_str() + digits, nullptr, 10), 1L, 32L));
}

// Drops the series that are too small to be the model. A series whose size is uncertain is kept.
void DropSmallSeries(std::vector<Offer>& offers) {
  std::map<std::string, double> least, most;
  for (const Offer& offer : offers) {
    const double low = Parameters(offer, /*bits_if_unnamed=*/16);
    least[offer.series] = std::min(least.emplace(offer.series, low).first->second, low);
    most[offer.series] = std::max(most[offer.series], Parameters(offer, /*bits_if_unnamed=*/4));
  }
  double model = 0;
  for (const auto& [series, parameters] : least) model = std::max(model, parameters);
  std::erase_if(offers, [&](const Offer& offer) { return most[offer.series] * kSideFileRatio < model; });
}

}  // namespace

std::vector<Offer> ListOffers(const Listing& listing) {
  std::map<std::string, Offer> by_path;
  for (const auto& [path, file] : listing.files) {
    if (!path.ends_with(".gguf")) continue;
    const std::optional<SplitName> split = SplitName::Parse(path);
    const std::string first = split ? split->Part(1) : path;
    const std::string stem = split ? split->stem : std::string(absl::StripSuffix(path, ".gguf"));
    const std::string quant = QuantIn(stem);
    Offer& offer = by_path.emplace(first, Offer{first, stem, quant, SeriesOf(stem, quant)}).first->second;
    offer.bytes += static_cast<double>(file.size);
  }
  std::vector<Offer> offers;
  offers.reserve(by_path.size());
  for (auto& [path, offer] : by_path) offers.push_back(std::move(offer));
  std::ranges::sort(offers, {}, [](const Offer& offer) { return std::pair(offer.stem.size(), offer.path); });
  return offers;
}

std::vector<Offer> ModelsAmong(std::vector<Offer> offers) {
  std::erase_if(offers, NamesProjectorOrImatrix);
  // If every file's name has the word, it is part of the model's name.
  const auto is_drafter = [](const Offer& offer) { return NamesDrafter(offer.stem); };
  if (!std::ranges::all_of(offers, is_drafter)) std::erase_if(offers, is_drafter);
  DropSmallSeries(offers);
  return offers;
}

bool NamesProjectorOrImatrix(const Offer& offer) {
  const std::string name = absl::AsciiStrToLower(offer.stem);
  return absl::StrContains(name, "mmproj") || (offer.quant.empty() && absl::StrContains(name, "imatrix"));
}

bool NamesAdapter(const std::string& name) {
  return WordsOf(name).contains("lora") || WordsOf(name).contains("adapter");
}

bool NamesDrafter(const std::string& name) { return WordsOf(name).contains("mtp"); }

bool IsVariantOf(const Offer& variant, const Offer& plain) {
  return std::ranges::includes(WordsOf(variant.stem), WordsOf(plain.stem));
}

}  // namespace gemcut::hub
