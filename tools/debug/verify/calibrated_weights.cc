#include "tools/debug/verify/calibrated_weights.h"

#include "backends/cpu/panels/layout.h"
#include "backends/gpu/planes/layout.h"
#include "ir/encodings/block_writer.h"
#include "runtime/artifact/format.h"
#include "runtime/platform/arithmetic.h"
#include "tools/quantize/maths/feedback.h"
#include "tools/quantize/rounded_weights.h"

namespace gemcut::verify {
namespace {

absl::Status ReadBack(ir::WeightOp declared, const schema::Weight& weight, Bytes packed,
                      quantize::RoundedWeights& into) {
  const ir::MatrixType type = declared.getType();
  const Encoding& encoding = type.getEncoding();
  const bool is_in_planes = weight.unit_bytes() != 0;
  const bool is_in_lines = !is_in_planes && weight.access() == schema::Access::SomeRows;
  const int64_t padded_rows = is_in_lines ? type.getRows() : RoundUp(type.getRows(), kRowsPerUnit);
  if (!encoding.quantized()) return into.Write(declared.getSymName(), 0, packed);

  const cpu::PanelLayout panels(encoding, is_in_lines ? 1 : cpu::kPanelRows);
  const gpu::PlaneLayout planes(encoding, type.getColumns());
  std::vector<std::byte> stored(encoding.RowBytes(type.getColumns()));
  for (int64_t row = 0; row < type.getAllRows(); ++row) {
    const int64_t place = row / type.getRows() * padded_rows + row % type.getRows();
    for (int64_t i = 0; i < type.getColumns() / encoding.block_size; ++i) {
      const Block block = is_in_planes ? gpu::UnpackBlock(planes, packed.data(), place, i)
                                       : cpu::UnpackBlock(panels, packed.data(), type.getColumns(), place, i);
      BlockWriter::For(encoding).Write(block, &stored[i * encoding.block_bytes]);
    }
    RETURN_IF_ERROR(into.Write(declared.getSymName(), row, stored));
  }
  return absl::OkStatus();
}

}  // namespace

quantize::Choices ChoicesOf(const schema::Target& target) {
  quantize::Choices choices;
  for (const schema::Weight* weight : *target.weights()) {
    llvm::StringRef name = weight->name()->string_view();
    const Encoding* encoding = FindEncoding(weight->encoding()->string_view());
    if (name.consume_back(quantize::kRounded) && llvm::is_contained(quantize::Ladder(), encoding))
      choices[name.str()] = encoding;
  }
  return choices;
}

absl::StatusOr<WeightSource> WithCalibratedWeights(mlir::ModuleOp module, const Artifact& artifact,
                                                   const schema::Target& target, WeightSource checkpoint) {
  const std::vector<ir::WeightOp> all = quantize::CalibratedWeights(module);
  if (all.empty()) return checkpoint;
  ASSIGN_OR_RETURN(const auto rounded, quantize::RoundedWeights::Create(module));
  const schema::Target* cpu = FirstCpuTarget(artifact.manifest());
  const auto& stored = *(RepacksWeights(target) && cpu != nullptr ? *cpu : target).weights();
  for (ir::WeightOp declared : all) {
    const auto is_it = [&](const schema::Weight* weight) {
      return weight->repacking() == nullptr && weight->name()->str() == declared.getSymName() &&
             std::cmp_equal(weight->elements(), declared.getType().getAllRows() * declared.getType().getColumns());
    };
    const auto found = std::find_if(stored.begin(), stored.end(), is_it);
    if (found == stored.end()) {
      return Invalid(artifact.path(), " has no ", declared.getSymName().str(),
                     " of the checkpoint's shape; give --source the checkpoint that it was compiled from");
    }
    RETURN_IF_ERROR(ReadBack(declared, **found, artifact.weights().subspan(found->offset(), found->size()), *rounded));
  }
  return quantize::RoundedWeights::Finish(rounded, std::move(checkpoint));
}

}  // namespace gemcut::verify
