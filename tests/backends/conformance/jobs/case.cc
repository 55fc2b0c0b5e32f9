#include "tests/backends/conformance/jobs/case.h"

#include <fstream>

namespace gemcut::conformance {
namespace {

// Each of these writes to an ostream, and reads from an istream.
template <typename T>
void Transfer(std::ostream& out, const T* values, size_t count) {
  out.write(reinterpret_cast<const char*>(values), count * sizeof(T));
}

template <typename T>
void Transfer(std::istream& in, T* values, size_t count) {
  in.read(reinterpret_cast<char*>(values), count * sizeof(T));
}

template <typename T>
void TransferAll(auto& stream, T& value) {
  const auto fields = [&](auto&... field) { (TransferAll(stream, field), ...); };
  using Plain = std::remove_const_t<T>;
  if constexpr (std::is_arithmetic_v<T>) {
    Transfer(stream, &value, 1);
  } else if constexpr (std::is_same_v<Plain, Job>) {
    auto& [name, chunks, threads, skips_rows, sequences, steps, batch_invariant] = value;
    fields(name, chunks, threads, skips_rows, sequences, steps, batch_invariant);
  } else if constexpr (std::is_same_v<Plain, Case>) {
    auto& [entry, whole, expected, bounds, jobs] = value;
    auto& [floor, exact, may_round_to_halves, magnifies] = bounds;
    fields(entry, whole.tokens, whole.positions, whole.sequences, whole.wanted, expected, floor, exact,
           may_round_to_halves, magnifies, jobs);
    std::vector<std::pair<std::string, std::vector<float>>> floats;
    floats.reserve(whole.inputs.size());
    for (const auto& [name, values] : whole.inputs) floats.emplace_back(name, std::get<std::vector<float>>(values));
    if constexpr (std::is_const_v<T>) {
      fields(std::as_const(floats));
    } else {
      fields(floats);
      whole.inputs.insert(floats.begin(), floats.end());
    }
  } else if constexpr (requires { value.first; }) {
    fields(value.first, value.second);
  } else {
    size_t size = value.size();
    fields(size);
    if constexpr (!std::is_const_v<T>) value.resize(stream ? size : 0);
    if constexpr (std::is_arithmetic_v<typename T::value_type>) {
      Transfer(stream, value.data(), value.size());
    } else {
      for (auto& element : value) fields(element);
    }
  }
}

}  // namespace

absl::Status WriteCases(const std::filesystem::path& path, const std::span<const Case> cases) {
  std::ofstream out(path, std::ios::binary);
  TransferAll(out, cases);
  return out.flush() ? absl::OkStatus() : Invalid("cannot write ", path);
}

absl::StatusOr<std::vector<Case>> ReadCases(const std::filesystem::path& path) {
  std::ifstream in(path, std::ios::binary);
  std::vector<Case> cases;
  TransferAll(in, cases);
  if (!in || cases.empty()) return Invalid("cannot read any cases from ", path);
  return cases;
}

}  // namespace gemcut::conformance
