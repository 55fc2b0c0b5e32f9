#include "frontend/hub/adapters.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "frontend/checkpoint/adapter_files.h"
#include "frontend/hub/offers.h"

namespace gemcut::hub {
namespace {

std::string FolderOf(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

// Decides by the file's header, or by its name if the header is not cached.
absl::StatusOr<bool> IsAdapter(const Offer& offer, const GgufProbe& probe) {
  const absl::StatusOr<GgufKind> kind = probe({offer.path});
  if (kind.ok()) return *kind == GgufKind::kAdapter;
  if (absl::IsFailedPrecondition(kind.status())) return false;
  if (!absl::IsNotFound(kind.status())) return kind.status();
  return NamesAdapter(offer.stem);
}

bool MayBeAdapter(const Offer& offer) {
  // The adapter converter's output types.
  constexpr std::array kTypes = {"", "F32", "FP32", "F16", "FP16", "BF16", "Q8_0"};
  if (NamesAdapter(offer.stem)) return true;
  return std::ranges::count(kTypes, offer.quant) > 0 && !NamesProjectorOrImatrix(offer) && !NamesDrafter(offer.stem);
}

// Returns an Offer with an empty path if there is no adapter.
absl::StatusOr<Offer> FindAdapter(const std::set<std::string>& folders, const std::string& base, const Listing& listing,
                                  const GgufProbe& probe) {
  for (const std::string& folder : folders) {
    for (const char* file : kAdapterFiles) {
      if (listing.files.contains(folder + file)) return Offer{.path = folder + file};
    }
  }
  const std::vector<Offer> offers = ListOffers(listing);
  std::set<std::string> seen;  // One file is enough to classify its series.
  if (const auto own = std::ranges::find(offers, base, &Offer::path); own != offers.end()) seen.insert(own->series);
  for (const Offer& offer : offers) {
    if (seen.size() == kProbeLimit) break;
    if (!folders.contains(FolderOf(offer.path)) || !MayBeAdapter(offer) || !seen.insert(offer.series).second) continue;
    ASSIGN_OR_RETURN(const bool is_adapter, IsAdapter(offer, probe));
    if (is_adapter) return offer;
  }
  return Offer();
}

}  // namespace

absl::Status CheckNoAdapter(const ModelName& name, const std::string& prefix, const std::string& base,
                            const Listing& listing, const GgufProbe& probe) {
  // This runs even if the base was named explicitly, so that the adapter's header is cached for later offline runs.
  ASSIGN_OR_RETURN(const Offer adapter, FindAdapter({prefix, FolderOf(base)}, base, listing, probe));
  const bool is_by_quant = !name.quant.empty() && !absl::EqualsIgnoreCase(name.quant, adapter.quant);
  if (adapter.path.empty() || is_by_quant || NamesSafetensors(name.path)) return absl::OkStatus();
  ModelName whole = name;
  whole.quant = base;
  const std::string way = base.ends_with(".gguf") ? Cat("write ", whole.Text()) : Cat("give the URL of ", base);
  return Invalid(name.Text(), " holds the LoRA adapter ", adapter.path, " beside its base, and gemcut cannot apply ",
                 "adapters; merge the two, or ", way, " to run that as it is");
}

}  // namespace gemcut::hub
