#include "tests/gpus/interpreter/actions.h"
#include "tests/gpus/interpreter/workgroup.h"

namespace gemcut::interpreter {
namespace {

// Calls `visit` with each active thread, and the element that its first operand names.
template <typename Visit>
void ForEachElement(Workgroup& group, const Step& step, uint32_t array, Access access, Visit visit) {
  const uint32_t* indices = group[step.operands[0]];
  const uint32_t bytes = group.array(array).element_bytes;
  for (size_t thread = group.begin(); thread < group.end(); ++thread) {
    if (group.IsActive(thread)) visit(thread, group.Reach(array, indices[thread], bytes, access, group.Thread(thread)));
  }
}

template <typename Component, Access kAccess>
Step::Action Transfer(uint32_t array) {
  return [array](Workgroup& group, const Step& step) {
    const std::span values = kAccess == kRead ? step.results : std::span(step.operands).subspan(1);
    std::array<uint32_t*, 4> lanes = {};
    for (size_t i = 0; i < values.size(); ++i) lanes[i] = group[values[i]];
    ForEachElement(group, step, array, kAccess, [&](size_t thread, std::byte* element) {
      auto* components = reinterpret_cast<Component*>(element);
      for (size_t i = 0; i < lanes.size() && i < values.size(); ++i) {
        if (kAccess == kRead) lanes[i][thread] = components[i];
        if (kAccess == kWrite) components[i] = lanes[i][thread];
      }
    });
  };
}

template <Access kAccess>
Step::Action Transfer(uint32_t array, uint32_t component_bytes) {
  return component_bytes == 4   ? Transfer<uint32_t, kAccess>(array)
         : component_bytes == 2 ? Transfer<uint16_t, kAccess>(array)
                                : Transfer<uint8_t, kAccess>(array);
}

}  // namespace

Step::Action Load(uint32_t array, uint32_t component_bytes) { return Transfer<kRead>(array, component_bytes); }

Step::Action Store(uint32_t array, uint32_t component_bytes) { return Transfer<kWrite>(array, component_bytes); }

Step::Action AtomicAdd(uint32_t array) {
  return [array](Workgroup& group, const Step& step) {
    ForEachElement(group, step, array, kAtomic, [&](size_t thread, std::byte* element) {
      auto& counter = *reinterpret_cast<uint32_t*>(element);
      group[step.results[0]][thread] = counter;
      counter += group[step.operands[1]][thread];
    });
  };
}

}  // namespace gemcut::interpreter
