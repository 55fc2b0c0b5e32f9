// Quantized safetensors, whose formats keep a module's codes and scales in tensors of their own.
#pragma once

#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "frontend/checkpoint/config.h"
#include "frontend/checkpoint/settings.h"
#include "frontend/checkpoint/tensor_table.h"

namespace gemcut {

struct Quantization {
  enum Method { kNone, kMobileQat, kFp8, kCompressedTensors, kModelOpt, kAwq, kGptq, kMlx };

  Method method;
  Settings settings;  // The part of a file that describes it.
};

// `config` is config.json. Refuses a method that gemcut lacks.
absl::StatusOr<Quantization> FindQuantization(const Settings& config);

// Takes a module's name in the file. Gives the length of its matrix's rows, going by the config, or else 0.
using InputsOf = absl::FunctionRef<int64_t(std::string_view module)>;

// Gives each quantized module the tensors that Checkpoint::tensors describes, under the module's name in the file, and
// sets `model.packed_qat`. Scales are read, to check them, but weights are not. `config` is config.json. A record whose
// name is not `wanted` stays as it is.
absl::Status RewritePackedWeights(const Settings& config, const Family& family,
                                  absl::FunctionRef<bool(std::string_view name)> wanted, InputsOf inputs_of,
                                  std::vector<TensorRecord>& records, ModelConfig& model);

// Does the part of that which needs no tensors: it checks the format, and sets `model.packed_qat`.
absl::Status CheckQuantization(const Settings& config, const Family& family, ModelConfig& model);

}  // namespace gemcut
