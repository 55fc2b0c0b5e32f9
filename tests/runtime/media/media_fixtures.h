// The files in tests/fixtures/codecs, and what others made of them.
#pragma once

#include "runtime/media/medium.h"
#include "runtime/platform/file.h"
#include "tests/support/oracle_file.h"

namespace gemcut {

template <typename T>
std::vector<T> Expected(std::string_view name) {
  return OracleValues<T>({"codecs/expected.gguf"}, name);
}

inline const char* FolderOf(Modality modality) {
  return modality == Modality::Image ? "codecs/images" : "codecs/sounds";
}

inline std::vector<std::string> FileNames(Modality modality) {
  std::vector<std::string> names;
  for (const auto& file : std::filesystem::directory_iterator(Fixture(FolderOf(modality))))
    names.push_back(file.path().filename().string());
  return names;
}

inline std::string FileBytes(Modality modality, const std::string& name) {
  return Must(ReadFile(Fixture(FolderOf(modality)) / name, 1 << 20));
}

inline std::string ImageBytes(const std::string& name) { return FileBytes(Modality::Image, name); }
inline std::string SoundBytes(const std::string& name) { return FileBytes(Modality::Audio, name); }

inline auto ImageFrom(std::string bytes) { return Medium::FromFile(Modality::Image, std::move(bytes), "it"); }
inline auto SoundFrom(std::string bytes) { return Medium::FromFile(Modality::Audio, std::move(bytes), "it"); }

inline std::string Patched(std::string bytes, size_t offset, std::string_view patch) {
  return bytes.replace(offset, patch.size(), patch);
}

// As `noise` in make.py.
inline std::vector<uint8_t> Noise(size_t count) {
  std::vector<uint8_t> values(count);
  for (uint32_t i = 0; i < count; ++i) values[i] = (i * i * 2654435761U + i * 40503U) >> 24;
  return values;
}

}  // namespace gemcut
