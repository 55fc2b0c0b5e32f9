#include "backends/cpu/weight_bytes.h"

#include <cstring>

#include "backends/cpu/panels/layout.h"
#include "backends/weights.h"
#include "ir/values.h"
#include "runtime/platform/arithmetic.h"

namespace gemcut::cpu {
namespace {

constexpr int64_t kSliceBytes = int64_t{8} << 20;

int64_t PanelCount(ir::MatrixType type) { return RoundUp(type.getRows(), kStripRows) / kPanelRows; }

}  // namespace

int64_t WeightSize(mlir::Value weight) {
  const auto type = mlir::dyn_cast<ir::MatrixType>(weight.getType());
  if (!type) return 4 * ir::LastAxis(weight.getType());
  return PanelCount(type) * PanelLayout(type.getEncoding()).PanelBytes(type.getColumns());
}

absl::Status StreamWeight(mlir::Value weight, const WeightSource& source, ThreadPool& pool,
                          absl::FunctionRef<absl::Status(Bytes)> consume) {
  auto pack = weight.getDefiningOp<ir::PackOp>();
  if (!pack) {
    const std::vector<float> values = EvaluateVector(weight, source);
    return consume(std::as_bytes(std::span(values)));
  }

  const ir::MatrixType type = pack.getType();
  const PanelLayout layout(type.getEncoding());
  const int64_t panel_bytes = layout.PanelBytes(type.getColumns());
  const int64_t slice_panels = std::min(CeilDiv(kSliceBytes, panel_bytes), PanelCount(type));
  const auto slice = std::make_unique_for_overwrite<std::byte[]>(slice_panels * panel_bytes);
  for (int64_t first = 0; first < PanelCount(type); first += slice_panels) {
    const int64_t panels = std::min(slice_panels, PanelCount(type) - first);
    pool.Run(panels, [&](int64_t index, int /*thread*/) {
      const std::span panel(&slice[index * panel_bytes], panel_bytes);
      std::memset(panel.data(), 0, panel.size());
      const int64_t first_row = (first + index) * kPanelRows;
      const int64_t rows = std::min<int64_t>(kPanelRows, type.getRows() - first_row);
      if (rows <= 0) return;
      std::vector<std::byte> buffer;
      PackPanel(layout, EvaluateRows(pack.getInput(), first_row, rows, source, buffer), type.getColumns(), panel);
    });
    RETURN_IF_ERROR(consume(Bytes(slice.get(), panels * panel_bytes)));
  }
  return absl::OkStatus();
}

}  // namespace gemcut::cpu
