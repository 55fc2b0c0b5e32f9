#include "tools/cli/npy_file.h"

#include "runtime/platform/arithmetic.h"

namespace gemcut::cli {
namespace {

// Version 1.0 of the .npy format: a magic string, a 16-bit length, and a Python literal padded to align the data.
std::string NpyHeader(int64_t rows, int64_t columns) {
  const std::string magic("\x93NUMPY\x01\x00", 8);
  std::string literal = Cat("{'descr': '<f4', 'fortran_order': False, 'shape': (", rows, ", ", columns, "), }");
  const int64_t prefix = std::ssize(magic) + 2;
  literal.resize(RoundUp(prefix + std::ssize(literal) + 1, 64) - prefix, ' ');
  literal.back() = '\n';
  return magic + static_cast<char>(literal.size() & 0xFF) + static_cast<char>(literal.size() >> 8) + literal;
}

}  // namespace

absl::StatusOr<NpyFile> NpyFile::Create(const std::filesystem::path& path, int64_t rows, int64_t columns) {
  NpyFile npy;
  ASSIGN_OR_RETURN(npy.file_, AtomicFile::Create(path));
  RETURN_IF_ERROR(npy.Write(AsBytes(NpyHeader(rows, columns))));
  return npy;
}

absl::Status NpyFile::Write(Bytes bytes) { return file_->WriteAt(std::exchange(size_, size_ + bytes.size()), bytes); }

}  // namespace gemcut::cli
