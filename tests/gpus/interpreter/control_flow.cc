#include "tests/gpus/interpreter/control_flow.h"

#include <set>

namespace gemcut::interpreter {

ControlFlow::ControlFlow(std::span<const Instruction> function) {
  // A search finishes first with the successors that are listed first, so reverse postorder puts those last.
  std::map<uint32_t, std::vector<uint32_t>> successors;
  uint32_t entry = 0;
  uint32_t label = 0;
  for (const Instruction& instruction : function) {
    const std::span operands = instruction.operands;
    const auto lead_to = [&](auto... targets) { (successors[label].push_back(targets), ...); };
    if (instruction.opcode == spv::OpLabel) label = instruction.result;
    if (entry == 0) entry = label;
    if (instruction.opcode == spv::OpSelectionMerge || instruction.opcode == spv::OpBranch) lead_to(operands[0]);
    if (instruction.opcode == spv::OpLoopMerge) lead_to(operands[0], operands[1]);
    if (instruction.opcode == spv::OpBranchConditional) lead_to(operands[2], operands[1]);
    if (instruction.opcode != spv::OpPhi) continue;
    for (size_t i = 0; i < operands.size(); i += 2) handed_on[operands[i + 1]].push_back({&instruction, operands[i]});
  }

  std::set<uint32_t> seen;
  std::vector<uint32_t> postorder;
  const auto search = [&](auto& self, uint32_t block) -> void {
    if (!seen.insert(block).second) return;
    for (const uint32_t next : successors[block]) self(self, next);
    postorder.push_back(block);
  };
  search(search, entry);
  for (size_t i = 0; i < postorder.size(); ++i) positions[postorder[i]] = postorder.size() - 1 - i;
}

}  // namespace gemcut::interpreter
