// The names of the attributes that make a module the compiler's whole state.
#pragma once

#include <string_view>

namespace gemcut::ir {

// On the module, all strings.
inline constexpr std::string_view kFingerprintAttr = "gemcut.fingerprint";
inline constexpr std::string_view kProfileAttr = "gemcut.profile";
inline constexpr std::string_view kStageAttr = "gemcut.stage";  // The last pass that ran, or "frontend".
inline constexpr std::string_view kTargetAttr = "gemcut.target";
inline constexpr std::string_view kQuantizeAttr = "gemcut.quantize";  // The mix for float weights, if any.
// Identifies the text behind the weights that are `from "calibration"`, if there are any.
inline constexpr std::string_view kCalibrationAttr = "gemcut.calibration";

// Marks a module that is no longer as gemcut made it.
inline constexpr std::string_view kEditedAttr = "gemcut.edited";

// On a module for a GPU: a dictionary. It is empty if the GPU runs everything. Otherwise it counts the leading layers
// that are offloaded to the GPU, and those whose experts are offloaded too.
inline constexpr std::string_view kGpuAttr = "gemcut.gpu";
inline constexpr std::string_view kGpuLayersKey = "layers";
inline constexpr std::string_view kGpuExpertLayersKey = "expert_layers";

// Marks an op that the GPU runs, and the kernel that it becomes.
inline constexpr std::string_view kOnGpuAttr = "gemcut.on_gpu";

// On an op: the index of the model's layer that it belongs to. The embedding, the head and any tower have none.
inline constexpr std::string_view kLayerAttr = "gemcut.layer";

// On an entry point: its declaration, as entry_points.h describes it.
inline constexpr std::string_view kKindAttr = "gemcut.kind";
inline constexpr std::string_view kInputsAttr = "gemcut.inputs";
inline constexpr std::string_view kOutputsAttr = "gemcut.outputs";
inline constexpr std::string_view kCachesAttr = "gemcut.caches";

// On an entry point: the fusions that its profile allows (all, if absent), and "int8" (if absent too) or "f32".
inline constexpr std::string_view kFusionsAttr = "gemcut.fusions";
inline constexpr std::string_view kActivationsAttr = "gemcut.activations";

}  // namespace gemcut::ir
