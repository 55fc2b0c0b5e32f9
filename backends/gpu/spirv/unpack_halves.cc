// Edits a SPIR-V binary, to call an instruction of GLSL.std.450.
#include "backends/gpu/spirv/binary.h"
#include "backends/gpu/spirv/spirv.h"

namespace gemcut::gpu {
namespace {

constexpr uint32_t kUnpackHalf2x16 = 62;

}  // namespace

std::vector<uint32_t> WithUnpackHalves(llvm::ArrayRef<uint32_t> module, std::string_view function) {
  std::vector<uint32_t> edited = module.take_front(kHeaderWords);
  uint32_t glsl = 0;
  uint32_t callee = 0;
  for (llvm::ArrayRef rest = module.drop_front(kHeaderWords); !rest.empty(); rest = rest.drop_front(rest[0] >> 16)) {
    const uint32_t opcode = rest[0] & 0xFFFF;
    if (opcode == kExtInstImport) glsl = rest[1];
    if (opcode == kName && reinterpret_cast<const char*>(&rest[2]) == function) callee = rest[1];
    if (opcode == kFunctionCall && rest[3] == callee) {
      edited.insert(edited.end(), {6 << 16 | kExtInst, rest[1], rest[2], glsl, kUnpackHalf2x16, rest[4]});
    } else {
      edited.insert(edited.end(), rest.begin(), rest.begin() + (rest[0] >> 16));
    }
  }
  return edited;
}

}  // namespace gemcut::gpu
