// Builds small checkpoint files byte by byte, so that a test can make any of them wrong.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "frontend/open/open.h"
#include "models/registry.h"
#include "tests/support/testing.h"

namespace gemcut {

template <typename T>
std::string Raw(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// GGUF metadata values, each with its type in front.
inline std::string Sized(std::string_view text) { return Raw<uint64_t>(text.size()) + std::string(text); }
inline std::string U32(uint32_t value) { return Raw(4) + Raw(value); }
inline std::string F32(float value) { return Raw(6) + Raw(value); }
inline std::string Bool(bool value) { return Raw(7) + Raw(value); }
inline std::string String(std::string_view text) { return Raw(8) + Sized(text); }
inline std::string Array(int type, uint64_t count, const std::string& elements) {
  return Raw(9) + Raw(type) + Raw(count) + elements;
}

inline absl::StatusOr<Checkpoint> OpenCheckpoint(const std::filesystem::path& path) {
  return OpenCheckpoint(path, models::Registry());
}

struct GgufWriter {
  struct Tensor {
    std::vector<int64_t> shape;  // Outermost first.
    std::string data;
    uint32_t type = 0;
  };

  std::map<std::string, std::string> metadata;
  std::map<std::string, Tensor> tensors;
  uint32_t version = 3;
  int alignment = 32;

  // Two layers of width 8, with 4 query heads and 2 KV heads, and only an embedding of 5 rows for weights.
  static GgufWriter Model(const std::string& architecture);

  // Sets metadata under the architecture's prefix.
  GgufWriter& With(const std::map<std::string, std::string>& values);

  // Adds an f32 tensor whose elements count up from `first`.
  void Add(const std::string& name, const std::vector<int64_t>& shape, float first = 0);

  std::string Header() const;
  std::string Contents() const;
  absl::StatusOr<Checkpoint> Open() const;
};

// A safetensors file of the given header and data.
inline std::string Safetensors(std::string_view header, const std::string& data) { return Sized(header) + data; }

// A safetensors file of f32 tensors of shape [5, 2], each counting up from `first`.
std::string Safetensors(const std::vector<std::string>& names, float first = 0);

// A safetensors file of f32 tensors of the given shapes, each counting up from its own start.
struct Counted {
  std::string name;
  std::vector<int64_t> shape;
  float first = 0;
};
std::string SafetensorsOf(const std::vector<Counted>& tensors);

std::vector<float> ValuesOf(const Checkpoint& checkpoint, const std::string& name);
std::vector<std::string> NamesOf(const Checkpoint& checkpoint);
std::vector<int64_t> WindowsOf(const ModelConfig& config);

// Whether a message is one line of cause and remedy that has every one of `parts`.
testing::Matcher<std::string> Explains(const std::vector<std::string>& parts);

// Opens `name` in `folder` cut at every length, which must fail, and with each of its first `header_size` bytes changed
// in several ways, which must fail with an explanation or give tensors that can be read.
void ExpectSurvivesDamage(const ScratchFolder& folder, const std::string& name, const std::string& contents,
                          size_t header_size);

}  // namespace gemcut
