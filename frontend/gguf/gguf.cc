#include "frontend/gguf/gguf.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <optional>

#include "frontend/checkpoint/errors.h"
#include "frontend/checkpoint/limits.h"
#include "runtime/platform/arithmetic.h"

namespace gemcut {
namespace {

namespace fs = std::filesystem;

static_assert(std::endian::native == std::endian::little);

enum ValueType : uint32_t { kU8, kI8, kU16, kI16, kU32, kI32, kF32, kBool, kString, kArray, kU64, kI64, kF64 };

// By ValueType. A string takes at least the bytes of its length.
constexpr std::array<uint8_t, 13> kValueBytes = {1, 1, 2, 2, 4, 4, 4, 1, 8, 0, 8, 8, 8};

template <typename T>
T Load(const std::byte* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

// Walks a header. Once it has failed it reads only zeros, so a caller checks ok() once for a whole record.
class Cursor {
 public:
  Cursor(const fs::path& path, Bytes file) : path_(path), file_(file) {}

  bool ok() const { return status_.ok(); }
  const absl::Status& status() const { return status_; }
  uint64_t position() const { return position_; }

  Bytes Take(uint64_t count) {
    if (!ok()) return {};
    if (count > kMaxGgufHeaderBytes - position_) {
      status_ = OverLimit(path_, "bytes of header", std::max(count, position_ + count), kMaxGgufHeaderBytes);
    } else if (count > file_.size() - position_) {
      status_ = CutShort(path_, file_.size(), position_ + count);
    }
    if (!ok()) return {};
    position_ += count;
    return file_.subspan(position_ - count, count);
  }

  template <typename T>
  T Number() {
    const Bytes bytes = Take(sizeof(T));
    return bytes.empty() ? T{} : Load<T>(bytes.data());
  }

  template <typename T>
  T Count(std::string_view what, uint64_t limit) {
    const T count = Number<T>();
    if (count > limit) status_ = OverLimit(path_, what, count, limit);
    return ok() ? count : 0;
  }

  std::string_view String() { return AsText(Take(Number<uint64_t>())); }

  GgufValue Value() {
    GgufValue value = {.type = Number<uint32_t>(), .count = 1};
    if (value.type == kArray) {
      value.is_array = true;
      value.type = Number<uint32_t>();
      value.count = Count<uint64_t>("elements in an array", kMaxGgufArrayLength);
    }
    if (value.type == kArray) status_.Update(Unsupported(path_, "nested metadata arrays", "convert it again"));
    if (value.type > kF64) status_.Update(Damaged(path_, Cat("a metadata value has the unknown type ", value.type)));
    if (!ok()) return {};
    const uint64_t start = position_;
    if (value.type != kString) Take(value.count * kValueBytes[value.type]);
    for (uint64_t i = 0; value.type == kString && i < value.count && ok(); ++i) String();
    value.elements = file_.subspan(start, position_ - start);
    return value;
  }

  GgufTensor Tensor() {
    GgufTensor tensor = {.name = String()};
    tensor.shape.resize(Count<uint32_t>("dimensions in a tensor", kMaxRank));
    for (int64_t& size : tensor.shape) size = Number<int64_t>();
    std::ranges::reverse(tensor.shape);
    tensor.type = Number<uint32_t>();
    tensor.offset = Count<uint64_t>("bytes before a tensor", kMaxTensorOffset);
    return tensor;
  }

 private:
  const fs::path& path_;
  Bytes file_;
  uint64_t position_ = 0;
  absl::Status status_;
};

absl::Status CheckMagicAndVersion(const fs::path& path, Cursor& cursor) {
  const std::string_view magic = AsText(cursor.Take(4));
  if (cursor.ok() && magic != "GGUF") {
    return Invalid(path, " is not a GGUF file: it starts with ", Quoted(magic),
                   magic.starts_with('{') ? "; if it is a model's config, rename it to config.json"
                                          : "; name a GGUF file or a Hugging Face folder");
  }
  const auto version = cursor.Number<uint32_t>();
  if (!cursor.ok() || version == 2 || version == 3) return cursor.status();
  if (version == 3 << 24) return Unsupported(path, "big-endian GGUF", "use the little-endian file");
  return Unsupported(path, Cat("GGUF version ", version), "use a file of version 2 or 3");
}

std::optional<int64_t> LoadInteger(uint32_t type, const std::byte* bytes) {
  if (type == kU8) return Load<uint8_t>(bytes);
  if (type == kI8) return Load<int8_t>(bytes);
  if (type == kU16) return Load<uint16_t>(bytes);
  if (type == kI16) return Load<int16_t>(bytes);
  if (type == kU32) return Load<uint32_t>(bytes);
  if (type == kI32) return Load<int32_t>(bytes);
  if (type == kI64 || (type == kU64 && Load<int64_t>(bytes) >= 0)) return Load<int64_t>(bytes);
  return std::nullopt;
}

// The element at `bytes`, unless it cannot be a T.
template <typename T>
std::optional<T> LoadElement(uint32_t type, const std::byte* bytes) {
  if constexpr (std::is_same_v<T, std::string_view>) {
    if (type == kString) return AsText({bytes + sizeof(uint64_t), Load<uint64_t>(bytes)});
  } else if constexpr (std::is_same_v<T, bool>) {
    if (const auto value = LoadInteger(type == kBool ? kU8 : type, bytes)) return *value != 0;
  } else if constexpr (std::is_same_v<T, float>) {
    if (type == kF32) return Load<float>(bytes);
    if (type == kF64) return static_cast<float>(Load<double>(bytes));
    if (const auto value = LoadInteger(type, bytes)) return static_cast<float>(*value);
  } else {
    if (const auto value = LoadInteger(type, bytes); value && std::in_range<T>(*value)) return static_cast<T>(*value);
  }
  return std::nullopt;
}

template <typename T>
std::string KindName() {
  if (std::is_same_v<T, std::string_view>) return "string";
  if (std::is_same_v<T, bool>) return "boolean";
  return std::is_same_v<T, float> ? "number" : Cat(8 * sizeof(T), "-bit integer");
}

}  // namespace

absl::StatusOr<std::unique_ptr<GgufFile>> GgufFile::Open(const fs::path& path) {
  std::unique_ptr<GgufFile> gguf(new GgufFile);
  gguf->path_ = path;
  ASSIGN_OR_RETURN(gguf->file_, MappedFile::Open(path));
  RETURN_IF_ERROR(CheckNotPlaceholder(path, gguf->file_->bytes()));
  RETURN_IF_ERROR(gguf->ReadHeader());
  return gguf;
}

absl::Status GgufFile::ReadHeader() {
  Cursor cursor(path_, file_->bytes());
  RETURN_IF_ERROR(CheckMagicAndVersion(path_, cursor));
  const auto tensor_count = cursor.Count<uint64_t>("tensors", kMaxTensors);
  const auto key_count = cursor.Count<uint64_t>("metadata keys", kMaxGgufKeys);
  for (uint64_t i = 0; i < key_count && cursor.ok(); ++i) {
    const std::string_view key = cursor.String();
    const bool is_new = metadata_.emplace(key, cursor.Value()).second;
    if (cursor.ok() && !is_new) return Damaged(path_, Cat("the key ", Quoted(key), " appears twice"));
  }
  while (tensors_.size() < tensor_count && cursor.ok()) tensors_.push_back(cursor.Tensor());
  RETURN_IF_ERROR(cursor.status());
  header_ = file_->bytes().first(cursor.position());

  ASSIGN_OR_RETURN(const int32_t alignment, Get<int32_t>("general.alignment", 32));
  if (alignment <= 0) return Damaged(path_, Cat("general.alignment is ", alignment));
  for (GgufTensor& tensor : tensors_) tensor.offset += RoundUp(header_.size(), alignment);
  return absl::OkStatus();
}

template <typename T>
absl::StatusOr<std::vector<T>> GgufFile::Elements(std::string_view key, bool is_array) const {
  if (!Has(key)) return Damaged(path_, Cat("the key ", key, " is missing"));
  const auto mismatch = [&] { return Damaged(path_, Cat(key, " is not a ", KindName<T>(), is_array ? " array" : "")); };
  const GgufValue& value = metadata_.at(key);
  if (value.is_array != is_array) return mismatch();
  std::vector<T> elements;
  elements.reserve(value.count);
  for (const std::byte* next = value.elements.data(); elements.size() < value.count;) {
    const std::optional<T> element = LoadElement<T>(value.type, next);
    if (!element) return mismatch();
    elements.push_back(*element);
    next += kValueBytes[value.type] + (value.type == kString ? Load<uint64_t>(next) : 0);
  }
  return elements;
}

template absl::StatusOr<std::vector<bool>> GgufFile::Elements(std::string_view, bool) const;
template absl::StatusOr<std::vector<int32_t>> GgufFile::Elements(std::string_view, bool) const;
template absl::StatusOr<std::vector<int64_t>> GgufFile::Elements(std::string_view, bool) const;
template absl::StatusOr<std::vector<float>> GgufFile::Elements(std::string_view, bool) const;
template absl::StatusOr<std::vector<std::string_view>> GgufFile::Elements(std::string_view, bool) const;

}  // namespace gemcut
