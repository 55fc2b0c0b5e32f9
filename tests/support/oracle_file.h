// Reads what an oracle computed from the GGUF files that the fixtures' scripts write.
#pragma once

#include <cstring>

#include "frontend/gguf/gguf.h"
#include "tests/support/testing.h"

namespace gemcut {

// The values of a flat tensor, from the first of these fixtures that has it.
template <typename T>
std::vector<T> OracleValues(std::initializer_list<const char*> fixtures, std::string_view name) {
  for (const char* fixture : fixtures) {
    const auto gguf = Must(GgufFile::Open(Fixture(fixture)));
    const auto tensor = std::ranges::find(gguf->tensors(), name, &GgufTensor::name);
    if (tensor == gguf->tensors().end()) continue;
    std::vector<T> values(tensor->shape[0]);
    std::memcpy(values.data(), &gguf->file()->bytes()[tensor->offset], values.size() * sizeof(T));
    return values;
  }
  throw std::runtime_error(Cat("the fixtures lack ", name));
}

}  // namespace gemcut
