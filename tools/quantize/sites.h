// Finds the matrices that calibration rounds, and rewrites a graph to use the rounded ones.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "ir/dialect/values.h"

namespace gemcut::quantize {

// The names of the weights that calibration makes end in these, and their `from` is kCalibrated.
inline constexpr std::string_view kRounded = ".rounded";
inline constexpr std::string_view kInputScales = ".input_scales";
inline constexpr std::string_view kSliceMark = ".from";  // Precedes the first row, in the name of part of a tensor.
inline constexpr std::string_view kCalibrated = "calibration";

struct Matrix {
  std::string name;
  mlir::TypedValue<ir::MatrixType> value;
  std::optional<int64_t> layer;
  bool is_multiplied = false, is_gathered = false;  // A tied table is both.

  ir::MatrixType type() const { return value.getType(); }
  int64_t weights() const { return type().getAllRows() * type().getColumns(); }
};

// The matrices that read one input, and so share its rotation. A table that is only gathered from has a site to itself.
struct Site {
  std::vector<Matrix> matrices;
  bool has_input_for_each_expert = false;

  const Matrix& first() const { return matrices.front(); }
  int64_t width() const { return first().type().getColumns(); }
  std::string scales_name() const { return first().name + std::string(kInputScales); }
};

// The entry point that reads a prompt.
mlir::func::FuncOp PromptEntry(mlir::ModuleOp module);

// The same for a matrix at every stage of the pipeline, and in every entry point.
std::string MatrixName(mlir::Value matrix);

// The token tables, and every linear but the routers. A matrix whose
// rows are not whole blocks is left out. `module` is as the frontend emits it.
std::vector<Site> FindSites(mlir::ModuleOp module);

// An encoding for some of those matrices, by name.
using Choices = std::map<std::string, const Encoding*, std::less<>>;

//   linear(x, w)    =>  linear(hadamard(x * scales), w.rounded)
//   gather(w, ids)  =>  hadamard(gather(w.rounded, ids)) * scales
void UseRoundedWeights(mlir::ModuleOp module, const Choices& choices);

// Names the mix that the pass quantize-weights gives to the matrices that are still float.
void SetMix(mlir::ModuleOp module, std::string_view mix);

// The weights that UseRoundedWeights declared, and the choices behind them.
bool IsCalibrated(ir::WeightOp weight);
std::vector<ir::WeightOp> CalibratedWeights(mlir::ModuleOp module);
Choices ChoicesIn(mlir::ModuleOp module);

}  // namespace gemcut::quantize
