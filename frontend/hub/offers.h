// A repository's GGUF files, as far as their names and sizes tell what they are.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "frontend/hub/listing.h"

namespace gemcut::hub {

// One file, or all the parts of a split one.
struct Offer {
  std::string path;    // Of the only or first part.
  std::string stem;    // The path without its part numbers and extension.
  std::string quant;   // In upper case. Empty if the name has none.
  std::string series;  // The same for all quants of one thing.
  double bytes = 0;
};

// Shortest name first, so that a plain file goes before its variants.
std::vector<Offer> ListOffers(const Listing& listing);

// Leaves out the side files: projectors, drafters, adapters and calibration data.
std::vector<Offer> ModelsAmong(std::vector<Offer> offers);

bool NamesProjectorOrImatrix(const Offer& offer);
bool NamesAdapter(const std::string& name);

// Gemma 4's drafter for multi-token prediction, as "mtp-NAME", "NAME-MTP" or "MTP/NAME".
bool NamesDrafter(const std::string& name);

// Whether its name has all the words of the other's, as "old/NAME-imat-Q4_0" has of "NAME-Q4_0".
bool IsVariantOf(const Offer& variant, const Offer& plain);

}  // namespace gemcut::hub
