#include <algorithm>
#include <bit>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "tests/gpus/interpreter/actions.h"
#include "tests/gpus/interpreter/workgroup.h"

namespace gemcut::interpreter {
namespace {

using Elements = std::array<uint32_t, 32 * 32>;  // Row-major.

void Collect(Workgroup& group, std::span<const Register> matrix, size_t first_thread, uint32_t* elements) {
  for (const Register part : matrix)
    elements = std::copy_n(group[part] + first_thread, group.subgroup_size(), elements);
}

void Deal(Workgroup& group, std::span<const Register> matrix, size_t first_thread, const uint32_t* elements) {
  for (const Register part : matrix) {
    std::copy_n(elements, group.subgroup_size(), group[part] + first_thread);
    elements += group.subgroup_size();
  }
}

// VUID-RuntimeSpirv-OpCooperativeMatrixLoadKHR-08986.
void RequireAligned(const Array& array, uint64_t index, uint64_t stride, uint32_t line_bytes) {
  const uint32_t alignment = std::min(16U, line_bytes);
  const uint64_t start = array.offset + index * array.stride;
  if (start % alignment == 0 && stride * array.stride % alignment == 0) return;
  throw Fault(absl::StrCat("misaligned: the matrix starts at byte ", start, " (its array at ", array.offset,
                           ") with a stride of ", stride * array.stride, ", and both must be multiples of ",
                           alignment));
}

// A line is a row, or a column if the layout is column-major.
template <typename Component, Access kAccess>
Step::Action TransferMatrix(uint32_t array, MatrixType type, bool column_major) {
  return [=](Workgroup& group, const Step& step) {
    const size_t lines = column_major ? type.columns : type.rows;
    const size_t length = column_major ? type.rows : type.columns;
    const size_t between_lines = column_major ? 1 : type.columns;
    const size_t within_line = column_major ? type.columns : 1;
    group.ForEachSubgroup([&](size_t first) {
      const uint64_t index = group.Uniform(step.operands[0], first);
      const uint64_t stride = group.Uniform(step.operands[1], first);
      RequireAligned(group.array(array), index, stride, length * sizeof(Component));
      if (kAccess == kWrite && stride == 0) throw Fault("a store's stride must not be 0");
      Elements elements;
      if (kAccess == kWrite) Collect(group, std::span(step.operands).subspan(2), first, elements.data());
      for (size_t line = 0; line < lines; ++line) {
        auto* memory = reinterpret_cast<Component*>(
            group.ReachLine(array, index + line * stride, length * sizeof(Component), kAccess, first));
        for (size_t i = 0; i < length; ++i) {
          uint32_t& element = elements[line * between_lines + i * within_line];
          if (kAccess == kRead) element = memory[i];
          if (kAccess == kWrite) memory[i] = element;
        }
      }
      if (kAccess == kRead) Deal(group, step.results, first, elements.data());
    });
  };
}

template <Access kAccess>
Step::Action TransferMatrix(uint32_t array, MatrixType type, bool column_major) {
  return type.component_bytes == 4   ? TransferMatrix<uint32_t, kAccess>(array, type, column_major)
         : type.component_bytes == 2 ? TransferMatrix<uint16_t, kAccess>(array, type, column_major)
                                     : TransferMatrix<uint8_t, kAccess>(array, type, column_major);
}

// Turns factors into the sums' type.
void Widen(std::span<uint32_t> factors, bool integers, bool is_signed) {
  if (!integers) {
    for (uint32_t& bits : factors) bits = std::bit_cast<uint32_t, float>(std::bit_cast<_Float16, uint16_t>(bits));
  } else if (is_signed) {
    for (uint32_t& bits : factors) bits = static_cast<int32_t>(bits << 24) >> 24;
  }
}

template <typename Sum>
void Accumulate(MatrixShape shape, const Elements& a, const Elements& b, Elements& c) {
  constexpr size_t kWidth = 8;
  using Sums [[gnu::vector_size(kWidth * sizeof(Sum))]] = Sum;
  for (size_t column = 0; column < shape.n; column += kWidth) {
    for (size_t top = 0; top < shape.m; top += kWidth) {
      Sums sums[kWidth];
      for (size_t row = 0; row < kWidth; ++row)
        std::memcpy(&sums[row], &c[(top + row) * shape.n + column], sizeof(Sums));
      for (size_t i = 0; i < shape.k; ++i) {
        Sums factors;
        std::memcpy(&factors, &b[i * shape.n + column], sizeof factors);
        for (size_t row = 0; row < kWidth; ++row)
          sums[row] += std::bit_cast<Sum>(a[(top + row) * shape.k + i]) * factors;
      }
      for (size_t row = 0; row < kWidth; ++row)
        std::memcpy(&c[(top + row) * shape.n + column], &sums[row], sizeof(Sums));
    }
  }
}

}  // namespace

Step::Action MatrixLoad(uint32_t array, MatrixType type, bool column_major) {
  return TransferMatrix<kRead>(array, type, column_major);
}

Step::Action MatrixStore(uint32_t array, MatrixType type, bool column_major) {
  return TransferMatrix<kWrite>(array, type, column_major);
}

Step::Action MatrixMulAdd(MatrixShape shape, bool a_is_signed, bool b_is_signed) {
  return [=](Workgroup& group, const Step& step) {
    const std::span operands = step.operands;
    const size_t a_parts = shape.m * shape.k / group.subgroup_size();
    const size_t b_parts = shape.k * shape.n / group.subgroup_size();
    group.ForEachSubgroup([&](size_t first) {
      Elements a;
      Elements b;
      Elements c;
      Collect(group, operands.first(a_parts), first, a.data());
      Collect(group, operands.subspan(a_parts, b_parts), first, b.data());
      Collect(group, operands.subspan(a_parts + b_parts), first, c.data());
      Widen(std::span(a).first(shape.m * shape.k), shape.integers, a_is_signed);
      Widen(std::span(b).first(shape.k * shape.n), shape.integers, b_is_signed);
      shape.integers ? Accumulate<uint32_t>(shape, a, b, c) : Accumulate<float>(shape, a, b, c);
      Deal(group, step.results, first, c.data());
    });
  };
}

}  // namespace gemcut::interpreter
