#include "runtime/devices/gpu/stage_commands.h"

#include <algorithm>

#include "runtime/platform/arithmetic.h"

namespace gemcut {

GpuRange StageCommands::Resolve(const schema::Dispatch& dispatch, uint32_t index, int64_t unit) const {
  if (index >= dispatch.bindings()->size()) return InArena(layout.scratch[index - dispatch.bindings()->size()]);
  const schema::Binding& binding = *dispatch.bindings()->Get(index);
  switch (binding.space()) {
    case schema::Space::Weight:
      return memory.Weight(binding.index(), unit);
    case schema::Space::Input:
      return InArena(layout.inputs[binding.index()]);
    case schema::Space::Buffer:
      return OnGpu(binding.index());
    case schema::Space::Cache:
      return memory.Cache(binding.index());
    case schema::Space::PageTable:
      return InArena(layout.page_tables.at(target.caches()->Get(binding.index())->window()));
  }
  Bug("a binding's space was not checked");
}

void StageCommands::Run(const schema::Dispatch& dispatch) {
  const int64_t rows = RowsOf(dispatch.grid()->extent(), step);
  if (rows == 0) return;
  for (const schema::Launch* launch :
       *ChooseVariant(*target.kernels()->Get(dispatch.kernel()), rows, target, gpu, schedules).launches()) {
    Run(dispatch, *launch, rows);
  }
}

// Launches once for each range of units in which every matrix lies within one binding.
void StageCommands::Run(const schema::Dispatch& dispatch, const schema::Launch& launch, int64_t rows) {
  const schema::Shader& shader = *target.shaders()->Get(launch.shader());
  std::set<int64_t> ends = {INT32_MAX};
  int64_t keys = 0;
  for (const schema::ShaderBinding* bound : *shader.bindings()) {
    if (bound->index() >= dispatch.bindings()->size()) continue;
    const schema::Binding& binding = *dispatch.bindings()->Get(bound->index());
    if (binding.space() == schema::Space::Cache) keys = target.caches()->Get(binding.index())->window();
    if (binding.space() != schema::Space::Weight) continue;
    for (const Piece& piece : memory.Pieces(binding.index())) ends.insert(piece.first_unit);
  }
  ends.erase(0);
  keys = keys == 0 ? step.keys : std::min(step.keys, 2 * keys);  // An encoder's window reaches both ways.

  const int64_t all_items = launch.grid()->items_per_block();
  const int64_t per_unit = launch.items_per_unit();
  int64_t first = 0;
  for (const int64_t end : ends) {
    GpuLaunch part = {.shader = &shader,
                      .constants = {.rows = static_cast<int32_t>(rows),
                                    .keys = static_cast<int32_t>(step.keys),
                                    .pages_per_sequence = static_cast<int32_t>(step.pages_per_sequence),
                                    .first_item = static_cast<int32_t>(first * per_unit),
                                    .first_unit = static_cast<int32_t>(first),
                                    .end_unit = static_cast<int32_t>(end),
                                    .top_k = top_k,
                                    .splits = static_cast<int32_t>(launch.splits())},
                      .blocks = CeilDiv(rows, launch.grid()->rows_per_item()),
                      .items = per_unit == 0 ? all_items : std::min(all_items, end * per_unit) - first * per_unit};
    for (const schema::ShaderBinding* bound : *shader.bindings())
      part.bindings.push_back(Resolve(dispatch, bound->index(), first));
    list.Add(part, static_cast<int64_t>(launch.work() + keys * launch.work_per_key()),
             /*continues=*/first != 0 && per_unit != 0);
    first = end;
  }
}

}  // namespace gemcut
