// The names under which trainers save a LoRA adapter. One in GGUF is known by its header instead.
#pragma once

#include <array>

namespace gemcut {

// PEFT's, MLX's and mistral-finetune's.
inline constexpr std::array kAdapterFiles = {"adapter_config.json", "adapter_model.safetensors",
                                             "adapter_model.bin",   "adapters.safetensors",
                                             "adapters.npz",        "lora.safetensors"};

}  // namespace gemcut
