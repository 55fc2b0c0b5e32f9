// Carries the names of a shader's values into its SPIR-V.
#include <cstring>

#include "backends/gpu/spirv/binary.h"
#include "backends/gpu/spirv/spirv.h"
#include "ir/dialect/names.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVOps.h"

namespace gemcut::gpu {
namespace {

// A mark's column is the word of the instruction that has the id to name.
constexpr unsigned kResultWord = 2, kFirstOperandWord = 3;

void AddText(Opcode opcode, uint32_t id, std::string_view text, std::vector<uint32_t>& words) {
  constexpr size_t kMostBytes = 1 << 16;
  text = text.substr(0, kMostBytes);
  const auto count = static_cast<uint32_t>(text.size() / 4 + 1);
  words.insert(words.end(), {(count + 2) << 16 | opcode, id});
  words.resize(words.size() + count);
  std::memcpy(&words[words.size() - count], text.data(), text.size());
}

}  // namespace

std::vector<std::string> MarkNames(mlir::Operation* module) {
  std::vector<std::string> names;
  module->walk([&](mlir::Operation* op) {
    // A shader that was parsed from text has lines of its own, which would pass for marks.
    if (mlir::isa<mlir::FileLineColLoc>(op->getLoc())) op->setLoc(mlir::UnknownLoc::get(op->getContext()));
    if (!mlir::isa<mlir::NameLoc>(op->getLoc()) || op->getNumResults() != 1 || op->getNumRegions() != 0) return;
    // A loop's counter is a phi, which has no line. Its header compares it with the end.
    auto loop = mlir::dyn_cast<mlir::spirv::LoopOp>(op->getParentOp());
    const bool tests_counter = loop && op->getBlock() == loop.getHeaderBlock();
    names.push_back(ir::NameOf(op->getLoc()));
    op->setLoc(mlir::FileLineColLoc::get(op->getContext(), "", names.size() - 1,
                                         tests_counter ? kFirstOperandWord : kResultWord));
  });
  return names;
}

NamedSpirv TakeNames(llvm::ArrayRef<uint32_t> module, const std::vector<std::string>& marked) {
  NamedSpirv spirv = {module.take_front(kHeaderWords)};
  for (llvm::ArrayRef rest = module.drop_front(kHeaderWords); !rest.empty(); rest = rest.drop_front(rest[0] >> 16)) {
    const uint32_t opcode = rest[0] & 0xFFFF, size = rest[0] >> 16;
    if (opcode == kExtension &&
        std::string_view(reinterpret_cast<const char*>(&rest[1])) == "SPV_KHR_non_semantic_info")
      continue;
    if (opcode == kName) {
      spirv.names[rest[1]] = reinterpret_cast<const char*>(&rest[2]);
    } else if (opcode == kLine) {
      spirv.names[rest[size + rest[3]]] = marked.at(rest[2]);
    } else if (opcode != kString) {
      spirv.words.insert(spirv.words.end(), rest.begin(), rest.begin() + size);
    }
  }
  return spirv;
}

// Debug instructions go just before the decorations, of which every shader has some.
std::vector<uint32_t> WithNames(const NamedSpirv& spirv, std::string_view header) {
  llvm::ArrayRef rest = llvm::ArrayRef(spirv.words).drop_front(kHeaderWords);
  while ((rest[0] & 0xFFFF) != kDecorate && (rest[0] & 0xFFFF) != kMemberDecorate)
    rest = rest.drop_front(rest[0] >> 16);
  std::vector<uint32_t> words = llvm::ArrayRef(spirv.words).drop_back(rest.size());
  AddText(kString, words[kBoundWord]++, header, words);
  for (const auto& [id, name] : spirv.names) AddText(kName, id, name, words);
  llvm::append_range(words, rest);
  return words;
}

}  // namespace gemcut::gpu
