// The commands that run one stage of a step.
#pragma once

#include "runtime/devices/gpu/command_list.h"
#include "runtime/devices/gpu/resident_memory.h"
#include "runtime/devices/gpu/step_layout.h"
#include "runtime/devices/gpu/variant_choice.h"

namespace gemcut {

struct StageCommands {
  const GpuTraits& gpu;
  const schema::Target& target;
  const ScheduleChoice& schedules;
  const ResidentMemory& memory;
  const StepLayout& layout;
  const GpuBuffer& gpu_arena;
  const GpuBuffer& host_arena;
  StepSizes step;
  int32_t top_k;
  CommandList list;

  void UploadInputs() { list.Add(GpuCopy{{&host_arena, 0, layout.input_bytes}, {&gpu_arena, 0, layout.input_bytes}}); }
  void Upload(uint32_t buffer) { list.Add(GpuCopy{OnHost(buffer), OnGpu(buffer)}); }
  void Download(uint32_t buffer) { list.Add(GpuCopy{OnGpu(buffer), OnHost(buffer)}); }
  void Run(const schema::Dispatch& dispatch);

 private:
  GpuRange InArena(Extent extent) const { return {&gpu_arena, extent.offset, extent.size}; }
  GpuRange OnGpu(uint32_t buffer) const { return InArena(layout.on_gpu[buffer]); }
  GpuRange OnHost(uint32_t buffer) const {
    return {&host_arena, layout.on_host[buffer].offset, layout.on_host[buffer].size};
  }
  GpuRange Resolve(const schema::Dispatch& dispatch, uint32_t index, int64_t unit) const;
  void Run(const schema::Dispatch& dispatch, const schema::Launch& launch, int64_t rows);
};

}  // namespace gemcut
