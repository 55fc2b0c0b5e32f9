#include "frontend/hub/quants.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "frontend/gguf/parts.h"
#include "frontend/hub/offers.h"

namespace gemcut::hub {
namespace {

using Offers = std::vector<Offer>;
using Parts = std::vector<std::string>;

// The supported quants by preference: four bits first, as the usual trade-off, then larger ones, then smaller ones.
constexpr std::array kPreferredQuants = {
    "Q4_K_M",    "Q4_K_S", "Q4_K",   "Q4_K_XL", "Q4_0",   "Q4_1",    "IQ4_NL", "IQ4_XS", "NVFP4", "MXFP4",
    "MXFP4_MOE", "Q5_K_M", "Q5_K_S", "Q5_K",    "Q5_0",   "Q5_1",    "Q6_K",   "Q8_0",   "BF16",  "F16",
    "FP16",      "F32",    "FP32",   "Q3_K_L",  "Q3_K_M", "Q3_K_S",  "Q3_K",   "IQ3_M",  "IQ3_S", "IQ3_XS",
    "IQ3_XXS",   "Q2_K",   "IQ2_M",  "IQ2_S",   "IQ2_XS", "IQ2_XXS", "IQ1_M",  "IQ1_S"};

template <typename Predicate>
Offers Where(const Offers& offers, Predicate matches) {
  Offers found;
  std::ranges::copy_if(offers, std::back_inserter(found), matches);
  return found;
}

Offers WithQuant(const Offers& offers, const std::string& quant) {
  return Where(offers, [&](const Offer& offer) { return absl::EqualsIgnoreCase(offer.quant, quant); });
}

// Selects by a quant or by the end of a name, such as "UD-Q4_K_XL". If `wanted` is empty, returns the preferred quants
// in order.
Offers Candidates(const Offers& offers, const std::string& wanted) {
  Offers found;
  if (wanted.empty()) {
    for (const char* quant : kPreferredQuants) std::ranges::move(WithQuant(offers, quant), std::back_inserter(found));
    return found;
  }
  found = WithQuant(offers, wanted);
  if (!found.empty()) return found;
  return Where(offers, [&](const Offer& offer) { return absl::EndsWithIgnoreCase("-" + offer.stem, "-" + wanted); });
}

// Selects by a file's full name, with or without its folder. Any part's name selects a split file.
Offers Named(const Offers& offers, const std::string& name) {
  const std::optional<SplitName> split = SplitName::Parse(name);
  const std::string path = split ? split->Part(1) : name;
  const Offers exact = Where(offers, [&](const Offer& offer) { return offer.path == path; });
  return exact.empty() ? Where(offers, [&](const Offer& offer) { return offer.path.ends_with("/" + path); }) : exact;
}

class Chooser {
 public:
  Chooser(const ModelName& name, const Listing& listing, const GgufProbe& probe)
      : name_(name), listing_(listing), probe_(probe) {}

  absl::StatusOr<Parts> Choose() {
    const Offers all = ListOffers(listing_);
    const std::string& wanted = name_.quant;
    if (all.empty()) {
      return absl::NotFoundError(Cat(name_.repository, " has no GGUF files; leave out \":", wanted,
                                     "\" and use --quantize, or name a GGUF repository"));
    }
    if (const Offers named = Named(all, wanted); !named.empty()) return Best(named, all, "QUANT");
    if (NamesDrafter(wanted)) return ChooseDrafter(all);
    const Offers models = ModelsAmong(all);
    if (models.empty()) {
      return absl::NotFoundError(Cat(name_.repository, " has only side files, such as ", all.front().path,
                                     "; name the repository of the model itself"));
    }
    return wanted.empty() ? Default(models, "QUANT") : Best(Candidates(models, wanted), models, "QUANT");
  }

 private:
  // "MTP" selects the default drafter, and "MTP-Q8_0" one whose name has both words in any position.
  absl::StatusOr<Parts> ChooseDrafter(const Offers& all) {
    const Offers drafters = Where(all, [](const Offer& offer) { return NamesDrafter(offer.stem); });
    if (drafters.empty()) {
      return absl::NotFoundError(Cat(name_.repository, " has no MTP file; name the assistant's own repository"));
    }
    const std::string wanted = absl::AsciiStrToUpper(name_.quant);
    if (wanted == "MTP") return Default(drafters, "MTP-QUANT");
    Offers found = Candidates(drafters, wanted);
    if (found.empty() && wanted.starts_with("MTP-")) found = WithQuant(drafters, wanted.substr(4));
    return Best(found, drafters, "MTP-QUANT");
  }

  // Chooses the most preferred quant, or else the only model.
  absl::StatusOr<Parts> Default(const Offers& offers, std::string_view form) {
    RETURN_IF_ERROR(Probe(Candidates(offers, ""), /*enough=*/1));
    RETURN_IF_ERROR(CheckNoTie(offers));
    if (models_.empty()) RETURN_IF_ERROR(Probe(offers, /*enough=*/2));
    return models_.size() > 1 ? NoneOf(offers, form) : Outcome(offers, form);
  }

  absl::StatusOr<Parts> Best(const Offers& candidates, const Offers& offers, std::string_view form) {
    RETURN_IF_ERROR(Probe(candidates, /*enough=*/1));
    RETURN_IF_ERROR(CheckNoTie(candidates));
    return Outcome(offers, form);
  }

  // A plain file wins over its variants. Any other tie within a quant is refused, so that the user chooses.
  absl::Status CheckNoTie(const Offers& offers) {
    if (models_.empty()) return absl::OkStatus();
    const Offer& chosen = *std::ranges::find(offers, models_.front().front(), &Offer::path);
    Parts tied = {chosen.path};
    size_t probes = 0;
    for (const Offer& offer : WithQuant(offers, chosen.quant)) {
      if (IsVariantOf(offer, chosen) || passed_over_.contains(offer.series)) continue;
      const absl::StatusOr<Parts> parts = PartsOf(offer);
      if (!parts.ok()) continue;
      // One header is enough to confirm a tie. A file whose header is not cached counts as a model.
      const bool is_probed = tied.size() == 1 && ++probes <= kProbeLimit;
      const absl::StatusOr<GgufKind> kind = is_probed ? probe_(*parts) : GgufKind::kModel;
      if (absl::IsFailedPrecondition(kind.status())) continue;
      if (!absl::IsNotFound(kind.status())) RETURN_IF_ERROR(kind.status());
      if (kind.value_or(GgufKind::kModel) == GgufKind::kModel) tied.push_back(offer.path);
    }
    if (tied.size() == 1) return absl::OkStatus();
    return Invalid(name_.Text(), " could be any of several models; write ", name_.repository, ":FILE with one of ",
                   absl::StrJoin(tied, ", "));
  }

  // Probes `candidates` until it has found `enough` models. A file that is not a model rules out its series.
  absl::Status Probe(const Offers& candidates, size_t enough) {
    for (const Offer& offer : candidates) {
      if (models_.size() == enough || passed_over_.size() == kProbeLimit) break;
      if (passed_over_.contains(offer.series)) continue;
      ASSIGN_OR_RETURN(const Parts parts, PartsOf(offer));
      absl::StatusOr<GgufKind> kind = probe_(parts);
      if (kind.ok() && *kind == GgufKind::kAdapter) {
        kind = absl::FailedPreconditionError(Cat(offer.path, " of ", name_.repository,
                                                 " is a LoRA adapter; name its base model, and give this to --lora"));
      }
      if (!kind.ok() && !absl::IsFailedPrecondition(kind.status())) return kind.status();
      if (kind.ok() && *kind == GgufKind::kModel) {
        models_.push_back(parts);
        continue;
      }
      passed_over_.insert(offer.series);
      if (kind.ok() && drafter_.empty()) drafter_ = parts;
      if (!kind.ok() && offer.bytes > refused_bytes_) {
        refusal_ = kind.status();
        refused_bytes_ = offer.bytes;
      }
    }
    return absl::OkStatus();
  }

  // If several files were refused, reports the largest, which is most likely the model.
  absl::StatusOr<Parts> Outcome(const Offers& offers, std::string_view form) const {
    if (!models_.empty()) return models_.front();
    RETURN_IF_ERROR(refusal_);
    if (!drafter_.empty()) return drafter_;
    return NoneOf(offers, form);
  }

  absl::Status NoneOf(const Offers& offers, std::string_view form) const {
    std::set<std::string> names;
    for (const Offer& offer : offers) names.insert(offer.quant.empty() ? offer.path : offer.quant);
    return absl::NotFoundError(Cat(name_.repository, " has no ", name_.quant.empty() ? "usual quant" : name_.quant,
                                   "; write ", name_.repository, ":", form, " with one of ",
                                   absl::StrJoin(names, ", ")));
  }

  absl::StatusOr<Parts> PartsOf(const Offer& offer) const {
    const std::optional<SplitName> split = SplitName::Parse(offer.path);
    if (!split) return Parts{offer.path};
    Parts parts;
    for (int number = 1; number <= split->count; ++number) {
      parts.push_back(split->Part(number));
      if (!listing_.files.contains(parts.back())) {
        return absl::NotFoundError(Cat(name_.repository, " lacks the part ", parts.back(), "; choose another quant"));
      }
    }
    return parts;
  }

  const ModelName& name_;
  const Listing& listing_;
  const GgufProbe& probe_;
  std::vector<Parts> models_;
  Parts drafter_;
  std::set<std::string> passed_over_;
  absl::Status refusal_;
  double refused_bytes_ = -1;
};

}  // namespace

absl::StatusOr<Parts> ChooseGguf(const ModelName& name, const Listing& listing, const GgufProbe& probe) {
  return Chooser(name, listing, probe).Choose();
}

}  // namespace gemcut::hub
