#include "tests/gpus/interpreter/actions.h"
#include "tests/gpus/interpreter/workgroup.h"

namespace gemcut::interpreter {
namespace {

template <typename Component, Access kAccess>
Step::Action Transfer(uint32_t array_index) {
  return [array_index](Workgroup& group, const Step& step) {
    const BoundArray& array = group.ReachElements(array_index, step.operands[0], kAccess);
    const size_t stride = array.stride / sizeof(Component);
    const uint32_t* indices = group[step.operands[0]];
    auto* components = reinterpret_cast<Component*>(array.data);
    for (const Register value : kAccess == kRead ? step.results : std::span(step.operands).subspan(1)) {
      uint32_t* lanes = group[value];
      group.ForEachThread([=](size_t thread) {
        if (kAccess == kRead) lanes[thread] = components[indices[thread] * stride];
        if (kAccess == kWrite) components[indices[thread] * stride] = lanes[thread];
      });
      ++components;
    }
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

Step::Action AtomicAdd(uint32_t array_index) {
  return [array_index](Workgroup& group, const Step& step) {
    const BoundArray& array = group.ReachElements(array_index, step.operands[0], kAtomic);
    group.ForEachThread([&](size_t thread) {
      auto& counter = *reinterpret_cast<uint32_t*>(array.data + size_t{group[step.operands[0]][thread]} * array.stride);
      group[step.results[0]][thread] = counter;
      counter += group[step.operands[1]][thread];
    });
  };
}

}  // namespace gemcut::interpreter
