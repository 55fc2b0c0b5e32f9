#include "backends/cpu/simd/target.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_split.h"
#include "runtime/platform/cpu.h"

namespace gemcut::cpu {
namespace {

Schedule WithTiles(Tile integers, Tile floats) {
  return {.integer_matmul = {.tile = integers, .min_rows_to_unpack = 12, .chunk_inputs = 256, .packed_tile = {4, 4}},
          .float_matmul = {.tile = floats,
                           .min_rows_to_unpack = 2 * floats.rows,
                           .chunk_inputs = 96,
                           .packed_tile = {8, 4}},
          .attention_tile = floats};
}

Target Avx2(std::string name) {
  return {.name = std::move(name),
          .architecture = "x86_64",
          .features = {"avx2", "fma", "f16c"},
          .lanes = 8,
          .registers = 16,
          .dot = DotInstruction::kMaddubs,
          .has_fma = true,
          .has_f16 = true,
          .schedule = WithTiles({2, 4}, {2, 6})};
}

Target Avx512(std::string name) {
  Target target = Avx2(std::move(name));
  target.features.insert(target.features.end(), {"avx512f", "avx512bw", "avx512dq", "avx512vl"});
  target.lanes = 16;
  target.registers = 32;
  target.schedule = WithTiles({2, 6}, {4, 6});
  target.schedule.two_group_matmul.first_tile_unpacks = true;
  return target;
}

Target WithVnni(Target target, const char* feature) {
  target.features.emplace_back(feature);
  target.dot = DotInstruction::kVnni;
  return target;
}

Target Avx512Vnni() {
  Target target = WithVnni(Avx512("avx512"), "avx512vnni");
  MatmulSchedule& integers = target.schedule.integer_matmul;
  integers.min_rows_to_unpack = 24;  // Eight rows hide the unpacking of a tile behind their products.
  integers.packed_tile.rows = 8;
  integers.packed_accumulators = 16;
  return target;
}

Target Neon(std::string name) {
  Schedule schedule = WithTiles({2, 4}, {4, 6});
  schedule.integer_matmul.min_rows_to_unpack = 4;
  schedule.integer_matmul.packed_tile.rows = 2;
  return {.name = std::move(name),
          .architecture = "aarch64",
          .features = {"dotprod"},
          .lanes = 4,
          .registers = 32,
          .dot = DotInstruction::kSdot,
          .has_fma = true,
          .has_f16 = true,
          .schedule = schedule};
}

Target NeonI8mm(std::string name) {
  Target target = Neon(std::move(name));
  target.features.emplace_back("i8mm");
  target.dot = DotInstruction::kSmmla;
  target.schedule.integer_matmul.tile = {4, 4};
  return target;
}

// The best target comes first. All Arm code follows Apple's register conventions, so Apple's chips differ only in name.
std::vector<Target> AllTargets() {
  return {
      Avx512Vnni(),
      Avx512("avx512bw"),
      WithVnni(Avx2("avxvnni"), "avxvnni"),
      Avx2("avx2"),
      NeonI8mm("neon-i8mm"),
      NeonI8mm("apple-m2"),
      Neon("neon"),
      Neon("apple-m1"),
      {.name = "portable",
       .architecture = std::string(HostArchitecture()),
       .lanes = 4,
       .registers = 16,
       .dot = DotInstruction::kPortable,
       .has_fma = false,
       .has_f16 = false,
       .schedule = WithTiles({2, 2}, {2, 4})},
  };
}

}  // namespace

bool RunsHere(const Target& target) {
  return target.architecture == HostArchitecture() && std::ranges::all_of(target.features, HostHasFeature);
}

absl::StatusOr<Target> FindTarget(std::string_view name) {
  std::string names = "native";
  for (Target& target : AllTargets()) {
    if (name == "native" ? RunsHere(target) : name == target.name) return std::move(target);
    names += Cat(", ", target.name);
  }
  return Invalid("there is no CPU target named \"", name, "\"; give --cpu one of ", names, ", or several with commas");
}

absl::StatusOr<std::vector<Target>> FindTargets(const std::string& names) {
  std::set<std::string> chosen;
  for (const std::string& name : std::vector<std::string>(absl::StrSplit(names, ','))) {
    ASSIGN_OR_RETURN(const Target target, FindTarget(name));
    chosen.insert(target.name);
  }
  std::vector<Target> targets = AllTargets();
  std::erase_if(targets, [&](const Target& target) { return !chosen.contains(target.name); });
  return targets;
}

std::string NamesForAnyMachine() {
  std::string names;
  for (const Target& target : AllTargets()) {
    if (!target.name.starts_with("apple-")) names += Cat(names.empty() ? "" : ",", target.name);
  }
  return names;
}

std::vector<Target> HostArchitectureTargets() {
  std::vector<Target> targets = AllTargets();
  std::erase_if(targets, [](const Target& target) { return target.architecture != HostArchitecture(); });
  return targets;
}

}  // namespace gemcut::cpu
