#include "tests/gpus/interpreter/workgroup.h"

#include <algorithm>
#include <bit>

#include "absl/strings/str_cat.h"

namespace gemcut::interpreter {
namespace {

void RequireWithin(const BoundArray& array, uint64_t element, uint32_t bytes) {
  if (element * array.stride + bytes <= array.bytes) return;
  const std::string name = array.storage == spv::StorageClassStorageBuffer ? absl::StrCat("binding ", array.binding)
                           : array.storage == spv::StorageClassWorkgroup   ? absl::StrCat("shared array %", array.id)
                                                                           : "the push constants";
  throw Fault(absl::StrCat("out of bounds: ", bytes, " bytes at element ", element, " of ", name, ", which has ",
                           array.bytes / array.stride, " elements of ", array.stride, " bytes"));
}

}  // namespace

Workgroup::Workgroup(const Program& program, const Dispatch& dispatch)
    : program_(program),
      dispatch_(dispatch),
      subgroup_shift_(std::countr_zero(program.subgroup_size)),
      lanes_((program.threads + program.subgroup_size - 1) & -program.subgroup_size),
      registers_(program.registers * lanes_),
      waits_at_(lanes_, kReturned),
      shared_(program.shared_bytes),
      races_(lanes_ >> subgroup_shift_) {
  for (const Array& array : program.arrays) arrays_.push_back(Bind(array));
  for (const auto& [bits, value] : program.constants) std::fill_n((*this)[value], lanes_, bits);
}

BoundArray Workgroup::Bind(const Array& array) {
  const bool is_shared = array.storage == spv::StorageClassWorkgroup;
  std::span<std::byte> memory = is_shared ? shared_ : dispatch_.push_constants;
  if (array.storage == spv::StorageClassStorageBuffer) {
    memory = array.binding < dispatch_.bindings.size() ? dispatch_.bindings[array.binding] : std::span<std::byte>();
  }
  memory = memory.subspan(std::min<size_t>(array.offset, memory.size()));
  const uint64_t declared = array.length == 0 ? UINT64_MAX : uint64_t{array.length} * array.stride;
  return {array, memory.data(), std::min<uint64_t>(declared, memory.size()),
          RaceDetector::Log(is_shared ? array.length : 0)};
}

const BoundArray& Workgroup::ReachElements(uint32_t array_index, Register indices, Access access) {
  BoundArray& array = arrays_[array_index];
  const uint32_t* elements = (*this)[indices];
  uint32_t last = 0;
  for (size_t thread = begin_; thread < end_; ++thread) {
    last = std::max(last, elements[thread] & -static_cast<uint32_t>(waits_at_[thread] == block_));
  }
  RequireWithin(array, last, array.element_bytes);
  if (array.storage != spv::StorageClassWorkgroup) return array;
  races_.Note(array.log, access, [&, shift = subgroup_shift_](auto note) {
    ForEachThread([=](uint16_t thread) { note(elements[thread], {static_cast<uint16_t>(thread >> shift), thread}); });
  });
  return array;
}

std::byte* Workgroup::ReachLine(uint32_t array_index, uint64_t element, uint32_t bytes, Access access,
                                size_t first_thread) {
  BoundArray& array = arrays_[array_index];
  RequireWithin(array, element, bytes);
  if (array.storage == spv::StorageClassWorkgroup) {
    races_.Note(array.log, access, [&](auto note) {
      for (uint32_t i = 0; i * array.stride < bytes; ++i) note(element + i, Subgroup(first_thread));
    });
  }
  return array.data + element * array.stride;
}

void Workgroup::RequireWholeSubgroups() const {
  if (!HasGaps()) return;
  for (size_t first = begin_; first < end_; first += subgroup_size()) {
    const auto count = std::count(&waits_at_[first], &waits_at_[first] + subgroup_size(), block_);
    if (count == 0 || count == subgroup_size()) continue;
    throw Fault(absl::StrCat("divergent control flow: only ", count, " threads of subgroup ", first >> subgroup_shift_,
                             " are here"));
  }
}

uint32_t Workgroup::Uniform(Register value, size_t first_thread) {
  const uint32_t* lanes = (*this)[value] + first_thread;
  uint32_t differences = 0;
  for (const uint32_t lane : std::span(lanes, subgroup_size())) differences |= lane ^ lanes[0];
  if (differences != 0)
    throw Fault(absl::StrCat("an operand is not uniform in subgroup ", first_thread >> subgroup_shift_));
  return lanes[0];
}

void Workgroup::CountRound() {
  if (++rounds_ > program_.most_rounds) throw Fault(absl::StrCat("loops make over ", program_.most_rounds, " rounds"));
}

void Workgroup::SetBuiltIn(const BuiltIn& built_in, std::array<uint32_t, 3> id) {
  const std::span<uint32_t> lanes((*this)[built_in.target], lanes_);
  const uint32_t axis = built_in.component;
  const auto fill = [&](auto of_thread) {
    for (size_t thread = 0; thread < lanes.size(); ++thread) lanes[thread] = of_thread(static_cast<uint32_t>(thread));
  };
  const auto fill_with = [&](uint32_t value) { std::ranges::fill(lanes, value); };
  const auto count_from = [&](uint32_t first) { fill([=](uint32_t thread) { return first + thread; }); };
  switch (built_in.kind) {
    case spv::BuiltInWorkgroupId:
      return fill_with(id[axis]);
    case spv::BuiltInNumWorkgroups:
      return fill_with(dispatch_.workgroups[axis]);
    case spv::BuiltInSubgroupSize:
      return fill_with(subgroup_size());
    case spv::BuiltInNumSubgroups:
      return fill_with(lanes_ >> subgroup_shift_);
    case spv::BuiltInLocalInvocationId:
    case spv::BuiltInLocalInvocationIndex:
      return axis == 0 ? count_from(0) : fill_with(0);
    case spv::BuiltInGlobalInvocationId:
      return axis == 0 ? count_from(id[0] * program_.threads) : fill_with(id[axis]);
    case spv::BuiltInSubgroupId:
      return fill([shift = subgroup_shift_](uint32_t thread) { return thread >> shift; });
    case spv::BuiltInSubgroupLocalInvocationId:
      return fill([mask = subgroup_size() - 1](uint32_t thread) { return thread & mask; });
    default:
      throw Fault(absl::StrCat("the interpreter lacks built-in ", built_in.kind));
  }
}

void Workgroup::FindActiveThreads() {
  uint32_t earliest = kReturned;
  for (const uint32_t block : waits_at_) earliest = std::min(earliest, block);
  uint32_t count = 0;
  uint32_t first = UINT32_MAX;
  uint32_t last = 0;
  for (uint32_t thread = 0, lanes = lanes_; thread < lanes; ++thread) {
    const uint32_t mask = -static_cast<uint32_t>(waits_at_[thread] == earliest);
    count -= mask;
    first = std::min(first, thread | ~mask);
    last = std::max(last, thread & mask);
  }
  block_ = earliest;
  active_ = count;
  begin_ = first & -subgroup_size();
  end_ = (last | (subgroup_size() - 1)) + 1;
}

void Workgroup::RunMasked(const Step& step) {
  const size_t count = end_ - begin_;
  saved_.clear();
  for (const Register value : step.results) saved_.insert(saved_.end(), (*this)[value] + begin_, (*this)[value] + end_);
  step.action(*this, step);
  const uint32_t* saved = saved_.data();
  const uint32_t* waits_at = &waits_at_[begin_];
  const uint32_t block = block_;
  for (const Register value : step.results) {
    uint32_t* result = (*this)[value] + begin_;
    for (size_t i = 0; i < count; ++i)
      result[i] ^= (result[i] ^ saved[i]) & -static_cast<uint32_t>(waits_at[i] != block);
    saved += count;
  }
}

void Workgroup::Branch(const Block& block) {
  uint32_t* waits_at = waits_at_.data();
  const auto [here, if_true, if_false] = std::array{block_, block.if_true, block.if_false};
  if (!block.condition) {
    std::replace(waits_at + begin_, waits_at + end_, here, if_true);
    return;
  }
  const uint32_t* condition = (*this)[*block.condition];
  for (size_t thread = begin_, end = end_; thread < end; ++thread) {
    const uint32_t target = condition[thread] != 0 ? if_true : if_false;
    waits_at[thread] = waits_at[thread] == here ? target : waits_at[thread];
  }
}

void Workgroup::Run(std::array<uint32_t, 3> id) {
  for (const BuiltIn& built_in : program_.built_ins) SetBuiltIn(built_in, id);
  std::ranges::fill(shared_, std::byte{0xFF});
  races_.WorkgroupBarrier();
  rounds_ = 0;
  std::fill_n(waits_at_.begin(), program_.threads, 0);
  for (FindActiveThreads(); block_ != kReturned; FindActiveThreads()) {
    const Block& block = program_.blocks[block_];
    for (const Step& step : block.steps) {
      try {
        if (step.outlives_block && HasGaps()) {
          RunMasked(step);
        } else {
          step.action(*this, step);
        }
      } catch (const Fault& fault) {
        throw step.source->Blame(absl::StrCat(fault.what(), ", in workgroup (", id[0], ", ", id[1], ", ", id[2], ")"));
      }
    }
    Branch(block);
  }
}

void Run(const Program& program, const Dispatch& dispatch) {
  Workgroup workgroup(program, dispatch);
  for (uint32_t z = 0; z < dispatch.workgroups[2]; ++z) {
    for (uint32_t y = 0; y < dispatch.workgroups[1]; ++y) {
      for (uint32_t x = 0; x < dispatch.workgroups[0]; ++x) workgroup.Run({x, y, z});
    }
  }
}

}  // namespace gemcut::interpreter
