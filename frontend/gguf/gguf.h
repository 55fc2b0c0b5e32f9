// The GGUF container: one file's metadata and table of tensors, with no knowledge of models.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string_view>
#include <vector>

#include "runtime/platform/file.h"

namespace gemcut {

struct GgufTensor {
  std::string_view name;
  std::vector<int64_t> shape;  // Outermost first, which is the reverse of the file's order.
  uint32_t type = 0;           // ggml's number for the encoding.
  uint64_t offset = 0;         // From the start of the file. Not yet checked against its size.
};

// A metadata value, still in the file's bytes. A scalar is held as one element.
struct GgufValue {
  uint32_t type = 0;  // The elements' type.
  bool is_array = false;
  uint64_t count = 0;
  Bytes elements;
};

// Every string that it returns is a view into its mapping, and need not be valid UTF-8.
class GgufFile {
 public:
  // Reads the header of a version 2 or 3 file, which may hold a vocabulary and no tensors.
  static absl::StatusOr<std::unique_ptr<GgufFile>> Open(const std::filesystem::path& path);

  const std::filesystem::path& path() const { return path_; }
  const std::shared_ptr<const MappedFile>& file() const { return file_; }
  Bytes header() const { return header_; }
  const std::vector<GgufTensor>& tensors() const { return tensors_; }

  bool Has(std::string_view key) const { return metadata_.contains(key); }

  // T is bool, int32_t, int64_t, float or std::string_view. An integer of any width converts to either integer type
  // if it fits, and any number to float. A key that is missing or of another kind is an error naming it and the file.
  template <typename T>
  absl::StatusOr<T> Get(std::string_view key) const {
    ASSIGN_OR_RETURN(const std::vector<T> elements, Elements<T>(key, /*is_array=*/false));
    return T{elements.front()};
  }
  template <typename T>
  absl::StatusOr<std::vector<T>> GetArray(std::string_view key) const {
    return Elements<T>(key, /*is_array=*/true);
  }

  template <typename T>
  absl::StatusOr<T> Get(std::string_view key, T if_missing) const {
    return Has(key) ? Get<T>(key) : if_missing;
  }

 private:
  GgufFile() = default;
  absl::Status ReadHeader();
  template <typename T>
  absl::StatusOr<std::vector<T>> Elements(std::string_view key, bool is_array) const;

  std::filesystem::path path_;
  std::shared_ptr<const MappedFile> file_;
  Bytes header_;
  std::map<std::string_view, GgufValue> metadata_;
  std::vector<GgufTensor> tensors_;
};

}  // namespace gemcut
