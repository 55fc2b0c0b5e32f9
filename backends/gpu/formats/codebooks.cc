#include "backends/gpu/formats/codebooks.h"

#include <map>

#include "backends/kernel/record_reader.h"

namespace gemcut::gpu {
namespace {

struct CodebookTables {
  std::vector<uint16_t> entries;
  std::map<std::string_view, int64_t> starts;
};

const CodebookTables& Tables() {
  static const CodebookTables tables = [] {
    CodebookTables all;
    for (const Encoding& encoding : AllEncodings()) {
      if (encoding.codebook != nullptr && all.starts.emplace(encoding.codebook->name, all.entries.size()).second) {
        llvm::append_range(all.entries, kernel::LookupTableOf(*encoding.codebook));
      }
    }
    return all;
  }();
  return tables;
}

}  // namespace

std::span<const uint16_t> AllCodebooks() { return Tables().entries; }

int64_t FirstEntryOf(const Codebook& codebook) { return Tables().starts.at(codebook.name); }

}  // namespace gemcut::gpu
