#include "tools/npy/npy_file.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "ir/encodings/encoding.h"
#include "runtime/platform/arithmetic.h"

namespace gemcut {
namespace {

// Version 1.0 of the .npy format: a magic string, a 16-bit length, and a Python literal padded to align the data.
std::string NpyHeader(const std::vector<int64_t>& shape) {
  const std::string magic("\x93NUMPY\x01\x00", 8);
  std::string literal = Cat("{'descr': '<f4', 'fortran_order': False, 'shape': (", absl::StrJoin(shape, ", "), "), }");
  const int64_t prefix = std::ssize(magic) + 2;
  literal.resize(RoundUp(prefix + std::ssize(literal) + 1, 64) - prefix, ' ');
  literal.back() = '\n';
  return magic + static_cast<char>(literal.size() & 0xFF) + static_cast<char>(literal.size() >> 8) + literal;
}

// What stands between two marks, after a key of the header.
std::string HeaderField(std::string_view header, std::string_view key, char open, char close) {
  const size_t named = header.find(Cat("'", key, "':"));
  const size_t first = named == std::string_view::npos ? named : header.find(open, named + key.size() + 3);
  if (first == std::string_view::npos) return "";
  return std::string(header.substr(first + 1, header.find(close, first + 1) - first - 1));
}

}  // namespace

absl::StatusOr<NpyFile> NpyFile::Create(const std::filesystem::path& path, const std::vector<int64_t>& shape) {
  NpyFile npy;
  ASSIGN_OR_RETURN(npy.file_, AtomicFile::Create(path));
  RETURN_IF_ERROR(npy.Write(AsBytes(NpyHeader(shape))));
  return npy;
}

absl::Status NpyFile::Write(Bytes bytes) { return file_->WriteAt(std::exchange(size_, size_ + bytes.size()), bytes); }

std::string NpyBytes(const std::vector<int64_t>& shape, std::span<const float> values) {
  return Cat(NpyHeader(shape), AsText(std::as_bytes(values)));
}

absl::StatusOr<NpyArray> ReadNpy(const std::filesystem::path& path) {
  ASSIGN_OR_RETURN(const auto file, MappedFile::Open(path));
  const std::string_view bytes = AsText(file->bytes());
  const auto refuse = [&](const std::string& cause) {
    return Invalid(path, " ", cause, "; write it with numpy.save(path, numpy.ascontiguousarray(x, numpy.float32))");
  };
  if (bytes.size() < 12 || !bytes.starts_with("\x93NUMPY")) return refuse("is no .npy file");
  const size_t start = bytes[6] == 1 ? 10 : 12;
  const size_t end = start + (bytes[6] == 1 ? ReadUnaligned<uint16_t>(&bytes[8]) : ReadUnaligned<uint32_t>(&bytes[8]));
  if (end > bytes.size()) return refuse("is cut short");
  const std::string_view header = bytes.substr(start, end - start);
  const std::string type = HeaderField(header, "descr", '\'', '\'');
  if (type != "<f2" && type != "<f4" && type != "<f8") return refuse(Cat("holds \"", type, "\", and not floats"));
  if (HeaderField(header, "fortran_order", ' ', ',') != "False") return refuse("is in Fortran's order");

  NpyArray array;
  const int64_t size = type.back() - '0';
  const int64_t stored = static_cast<int64_t>(bytes.size() - end) / size;
  int64_t count = 1;
  for (const absl::string_view axis :
       absl::StrSplit(HeaderField(header, "shape", '(', ')'), ',', absl::SkipWhitespace())) {
    int64_t& length = array.shape.emplace_back();
    if (!absl::SimpleAtoi(axis, &length) || length < 1) return refuse("is empty, or has no shape");
    if (__builtin_mul_overflow(count, length, &count)) return refuse("is cut short");
  }
  if (count > stored) return refuse("is cut short");
  array.values.resize(count);
  for (int64_t i = 0; i < count; ++i) {
    const size_t at = end + i * size;
    array.values[i] = size == 2   ? HalfToFloat(ReadUnaligned<uint16_t>(&bytes[at]))
                      : size == 4 ? ReadUnaligned<float>(&bytes[at])
                                  : static_cast<float>(ReadUnaligned<double>(&bytes[at]));
  }
  return array;
}

}  // namespace gemcut
