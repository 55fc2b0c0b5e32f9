#include "tests/gpus/interpreter/actions.h"
#include "tests/gpus/interpreter/workgroup.h"

namespace gemcut::interpreter {

Step::Action Barrier(spv::Scope scope) {
  return [scope](Workgroup& group, const Step& /*step*/) {
    if (scope == spv::ScopeSubgroup) {
      group.ForEachSubgroup([&](size_t first) { group.races().SubgroupBarrier(group.Subgroup(first).subgroup); });
      return;
    }
    if (!group.AllAreActive()) throw Fault("divergent control flow: only some of the workgroup's threads are here");
    group.races().WorkgroupBarrier();
  };
}

Step::Action CountRound() {
  return [](Workgroup& group, const Step& /*step*/) { group.CountRound(); };
}

Step::Action Shuffle(bool is_xor) {
  return [is_xor](Workgroup& group, const Step& step) {
    const uint32_t size = group.subgroup_size();
    group.ForEachSubgroup([&](size_t first) {
      const uint32_t* values = group[step.operands[0]] + first;
      const uint32_t* selectors = group[step.operands[1]] + first;
      uint32_t* results = group[step.results[0]] + first;
      for (uint32_t lane = 0; lane < size; ++lane) {
        const uint32_t source = selectors[lane] ^ (is_xor ? lane : 0);
        if (source >= size) throw Fault("out of bounds: a subgroup has no lane " + std::to_string(source));
        results[lane] = values[source];
      }
    });
  };
}

Step::Action RequireUniform() {
  return [](Workgroup& group, const Step& step) {
    group.ForEachSubgroup([&](size_t first) {
      for (const Register value : step.operands) group.Uniform(value, first);
    });
  };
}

}  // namespace gemcut::interpreter
