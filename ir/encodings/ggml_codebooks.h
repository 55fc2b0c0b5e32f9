// The codebooks of ggml's IQ1, IQ2 and IQ3 types.
#pragma once

#include "ir/encodings/codebook.h"

namespace gemcut::blocks {

extern const Codebook kIq1SCodebook, kIq1MCodebook;
extern const Codebook kIq2XxsCodebook, kIq2XsCodebook, kIq2SCodebook;
extern const Codebook kIq3XxsCodebook, kIq3SCodebook;

}  // namespace gemcut::blocks
