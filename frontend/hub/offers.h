// Classifies a repository's GGUF files by their names and sizes.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "frontend/hub/listing.h"

namespace gemcut::hub {

// One GGUF file that the repository offers, with all its parts if it is split.
struct Offer {
  std::string path;    // The path of the only or first part.
  std::string stem;    // The path without its part numbers and extension.
  std::string quant;   // In upper case. Empty if the name has none.
  std::string series;  // The name without its quant, shared by all quants of one model.
  double bytes = 0;
};

// Sorts by the length of the name, so that a plain file comes before its variants.
std::vector<Offer> ListOffers(const Listing& listing);

// Leaves out the side files: projectors, drafters, adapters and calibration data.
std::vector<Offer> ModelsAmong(std::vector<Offer> offers);

bool NamesProjectorOrImatrix(const Offer& offer);
bool NamesAdapter(const std::string& name);

// Gemma 4's drafter for multi-token prediction, as "mtp-NAME", "NAME-MTP" or "MTP/NAME".
bool NamesDrafter(const std::string& name);

// Whether `variant`'s name has all the words of `plain`'s, as "old/NAME-imat-Q4_0" does for "NAME-Q4_0".
bool IsVariantOf(const Offer& variant, const Offer& plain);

}  // namespace gemcut::hub
