#include "frontend/builder/functions.h"

#include <limits>

#include "frontend/builder/emitter.h"

namespace gemcut {

Tensor Tanh(Tensor x) { return Emitter(x).Apply<ir::TanhOp>(x); }

// The bound makes the root of zero 0, and not 0 times infinity.
Tensor Sqrt(Tensor x) { return x * Emitter(x).Apply<ir::RsqrtOp>(AtLeast(x, std::numeric_limits<float>::min())); }

}  // namespace gemcut
