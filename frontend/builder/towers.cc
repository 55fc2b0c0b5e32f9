#include "frontend/builder/towers.h"

#include "frontend/builder/emitter.h"
#include "runtime/artifact/entry_points.h"

namespace gemcut {
namespace {

Tensor JoinRows(Tensor x, Tensor rows) {
  return Emitter(x).Emit<ir::JoinRowsOp>(RowsLike(rows, {Width(rows), Width(x)}), x, rows);
}

}  // namespace

Tensor TowerStep::Features(int64_t width) const { return graph->FloatInput(kFeaturesInput, width); }
Tensor TowerStep::Positions() const { return graph->input(kPositionsInput); }
Tensor TowerStep::GridX() const { return graph->IndexInput(kGridXInput); }
Tensor TowerStep::GridY() const { return graph->IndexInput(kGridYInput); }

Tensor TowerStep::Neighbours(Tensor x, int64_t count) const {
  const Tensor rows = graph->IndexInput(kNeighboursInput, count);
  ValueOf(rows).setType(ir::WantedOnly(ValueOf(rows).getType()));
  return JoinRows(x, rows);
}

Tensor TowerStep::Taps(Tensor x, int64_t count) const { return JoinRows(x, graph->IndexInput(kTapsInput, count)); }
Tensor TowerStep::Window(Tensor x, int64_t count) const { return JoinRows(x, graph->IndexInput("window", count)); }
Tensor TowerStep::Repeats(Tensor x, int64_t count) const { return JoinRows(x, graph->IndexInput("repeats", count)); }
Tensor TowerStep::IsSeen(int64_t count) const { return SplitHeads(graph->FloatInput("is_seen", count), count); }

}  // namespace gemcut
