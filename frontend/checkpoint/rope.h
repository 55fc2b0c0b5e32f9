// RoPE's frequencies, under each kind of scaling.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace gemcut {

struct RopeSpec {
  // Llama 3 and YaRN scale the frequencies that make fewer than `low` rotations over the original context, keep those
  // that make more than `high`, and interpolate between.
  struct Band {
    enum Ramp { kByTurns, kByIndex, kByIntegerIndex };  // Llama 3's, then YaRN's without and with `truncate`.
    double low, high, original_context;
    Ramp ramp = kByTurns;
  };

  double base = 1e4;
  double factor = 1;
  std::optional<Band> band;     // Without one, `factor` scales every frequency.
  double amplitude = 1;         // Multiplies queries and keys alike.
  double proportion = 1;        // The fraction of the pairs that rotate. The others have a frequency of 0.
  std::vector<float> divisors;  // One per frequency, or none.

  std::vector<float> Frequencies(int64_t head_dim) const;

  // The context that YaRN stretches the original one to. 0 without YaRN.
  int64_t StretchedContext() const;
};

// What YaRN multiplies queries and keys by, unless a config says otherwise.
double YarnAmplitude(double factor, double mscale = 1);

}  // namespace gemcut
