#include "tools/quantize/rounded_weights.h"

#include "tools/quantize/sites.h"

namespace gemcut::quantize {
namespace {

constexpr const char* kFileName = "rounded";

}  // namespace

absl::StatusOr<std::shared_ptr<RoundedWeights>> RoundedWeights::Create(mlir::ModuleOp module) {
  std::shared_ptr<RoundedWeights> weights(new RoundedWeights);
  ASSIGN_OR_RETURN(weights->folder_, TemporaryFolder::Create());
  ASSIGN_OR_RETURN(weights->file_, AtomicFile::Create(*weights->folder_ / kFileName));
  int64_t end = 0;
  for (ir::WeightOp weight : CalibratedWeights(module)) {
    const int64_t row_bytes = weight.getType().getEncoding().RowBytes(weight.getType().getColumns());
    weights->places_[weight.getSymName().str()] = {end, row_bytes};
    end += weight.getType().getAllRows() * row_bytes;
  }
  RETURN_IF_ERROR(weights->file_->WriteAt(end, AsBytes("\n")));  // Gives the file its size.
  return weights;
}

absl::Status RoundedWeights::Write(std::string_view name, int64_t first_row, Bytes rows) {
  const Place& place = places_.find(name)->second;
  return file_->WriteAt(place.offset + first_row * place.row_bytes, rows);
}

absl::StatusOr<WeightSource> RoundedWeights::Finish(std::shared_ptr<RoundedWeights> weights, WeightSource checkpoint) {
  RETURN_IF_ERROR(weights->file_->Commit());
  ASSIGN_OR_RETURN(weights->mapped_, MappedFile::Open(*weights->folder_ / kFileName));
  return [weights = std::move(weights), checkpoint = std::move(checkpoint)](
             std::string_view name, int64_t first, int64_t count, std::vector<std::byte>& buffer) {
    const auto found = weights->places_.find(name);
    if (found == weights->places_.end()) return checkpoint(name, first, count, buffer);
    const auto [offset, row_bytes] = found->second;
    return weights->mapped_->bytes().subspan(offset + first * row_bytes, count * row_bytes);
  };
}

}  // namespace gemcut::quantize
