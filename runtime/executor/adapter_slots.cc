#include "runtime/executor/adapter_slots.h"

#include "runtime/artifact/format.h"
#include "runtime/platform/arithmetic.h"
#include "runtime/platform/options.h"

namespace gemcut {
namespace {

// As backends/cpu/panels/layout.h lays out f16: [panel][column][row of the panel].
std::vector<uint16_t> InPanels(const HalfMatrix& matrix, const schema::SlotShape& shape) {
  constexpr int64_t kRows = 16;
  std::vector<uint16_t> packed(RoundUp(shape.rows(), kRows) * shape.columns());
  for (int64_t row = 0; row < matrix.rows; ++row) {
    uint16_t* lane = &packed[row / kRows * kRows * shape.columns() + row % kRows];
    for (int64_t column = 0; column < matrix.columns; ++column)
      lane[column * kRows] = matrix.values[row * matrix.columns + column];
  }
  return packed;
}

// The power of two that brings a row's largest magnitude to [2^14, 2^15).
int32_t ExponentOfHalves(std::span<const uint16_t> row) {
  unsigned largest = 0;
  for (const uint16_t half : row) largest = std::max(largest, half & 0x7FFFU);
  if (largest == 0) return 0;
  const auto biased = static_cast<int32_t>(largest >> 10);
  return (biased != 0 ? biased - 15 : static_cast<int32_t>(std::bit_width(largest)) - 25) - 14;
}

// As backends/gpu/planes/layout.h lays out f16: a panel is [quarter][subblock][row][8 columns], and then an int32
// exponent for each row.
std::vector<uint16_t> InPlanes(const HalfMatrix& matrix, const schema::SlotShape& shape) {
  constexpr int64_t kRows = 8, kRun = 8, kSubblock = 32;
  const int64_t subblocks = CeilDiv(shape.columns(), kSubblock);
  const int64_t codes = subblocks * kSubblock * kRows, panel_size = codes + 2 * kRows;
  std::vector<uint16_t> packed(RoundUp(shape.rows(), kRowsPerUnit) / kRows * panel_size);
  for (int64_t row = 0; row < matrix.rows; ++row) {
    const std::span values = std::span(matrix.values).subspan(row * matrix.columns, matrix.columns);
    uint16_t* panel = &packed[row / kRows * panel_size];
    for (int64_t column = 0; column < matrix.columns; ++column) {
      const int64_t run = column % kSubblock / kRun * subblocks + column / kSubblock;
      panel[(run * kRows + row % kRows) * kRun + column % kRun] = values[column];
    }
    const int32_t exponent = ExponentOfHalves(values);
    std::memcpy(panel + codes + 2 * (row % kRows), &exponent, sizeof exponent);
  }
  return packed;
}

}  // namespace

absl::StatusOr<const schema::AdapterSlots*> SlotsOf(const Artifact& artifact) {
  if (const schema::AdapterSlots* slots = artifact.manifest().adapter_slots()) return slots;
  return Invalid(artifact.path(), " was compiled with no room for adapters; name its checkpoint instead, or compile ",
                 "that with ", OptionName(Option::kCompileLoraRank));
}

absl::Status CheckAdapterFits(const Adapter& adapter, const Artifact& artifact) {
  ASSIGN_OR_RETURN(const schema::AdapterSlots* slots, SlotsOf(artifact));
  std::map<std::string_view, const schema::SlotShape*> shapes;
  for (const schema::Weight* weight : *artifact.manifest().targets()->Get(0)->weights())
    shapes[weight->name()->string_view()] = weight->slot_shape();
  for (const auto& [name, matrix] : adapter.weights) {
    const schema::SlotShape* shape = shapes[name];
    const bool is_a = name.ends_with(kLoraA);
    if (shape == nullptr || (is_a ? matrix.columns != shape->columns() : matrix.rows != shape->rows()))
      return AdapterOfAnotherModel(adapter, name);
    if (matrix.rows <= shape->rows() && matrix.columns <= shape->columns()) continue;
    const int64_t rank = is_a ? matrix.rows : matrix.columns;
    return Invalid(adapter.name, " has rank ", rank, ", and ", artifact.path(), " has room for ", slots->rank(),
                   "; compile the checkpoint with ", OptionSetTo(Option::kCompileLoraRank, Cat(rank)));
  }
  return absl::OkStatus();
}

std::vector<uint16_t> PackSlot(const schema::Weight& weight, const Adapter* adapter) {
  static const HalfMatrix kNone;
  const HalfMatrix* matrix = &kNone;
  if (adapter != nullptr && adapter->weights.contains(weight.name()->string_view()))
    matrix = &adapter->weights.find(weight.name()->string_view())->second;
  const schema::SlotShape& shape = *weight.slot_shape();
  GEMCUT_CHECK(matrix->rows <= shape.rows() && matrix->columns <= shape.columns());
  std::vector<uint16_t> packed = shape.in_planes() ? InPlanes(*matrix, shape) : InPanels(*matrix, shape);
  GEMCUT_CHECK(2 * std::ssize(packed) <= SlotBytes(weight));
  return packed;
}

}  // namespace gemcut
