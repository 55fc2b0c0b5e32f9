#include "backends/cpu/matmul/strip_reader.h"

namespace gemcut::cpu {
namespace {

int PiecesPerBlock(const Encoding& encoding) {
  return encoding.has_integer_codes() ? encoding.block_size / (4 * kQuadsPerSubblock) : 1;
}

int64_t ChunkPieces(const Encoding& encoding, int chunk_inputs) {
  return chunk_inputs / encoding.block_size * PiecesPerBlock(encoding);
}

}  // namespace

StripReader::StripReader(const Target& target, ir::MatrixType type, int width, int chunk_inputs, Val weights,
                         Val scratch)
    : target_(target),
      type_(type),
      weights_(weights),
      scratch_(scratch),
      width_(width),
      pieces_per_block_(PiecesPerBlock(type.getEncoding())),
      pieces_(type.getColumns() / piece_inputs()),
      chunk_pieces_(ChunkPieces(type.getEncoding(), chunk_inputs)),
      piece_bytes_(PanelLayout(type.getEncoding()).block_bytes / pieces_per_block_) {}

int64_t StripReader::ScratchBytes(const Encoding& encoding, int chunk_inputs) {
  return PiecesPerBlock(encoding) == 1 ? 0 : ChunkPieces(encoding, chunk_inputs) * BlockReader::FactorBytes(encoding);
}

Val StripReader::Factors(Val output, Val piece) const {
  return scratch_ + output * 4 + piece % chunk_pieces_ * BlockReader::FactorBytes(type_.getEncoding());
}

void StripReader::ForEachChunk(llvm::function_ref<GroupFactors(const BlockReader& block, int group)> factors_of,
                               llvm::function_ref<void(Val first_piece, Val end_piece)> body) const {
  kernel::For("chunk", 0, pieces_, chunk_pieces_, [&](Val first) {
    const Val end = Min(first + chunk_pieces_, pieces_);
    const auto store_factors = [&](Val piece) {
      kernel::For("output", 0, width_, target_.lanes, [&](Val output) {
        const BlockReader block = Block(output, 0, piece);
        block.StoreFactors(Factors(output, piece), [&](int group) { return factors_of(block, group); });
      });
    };
    if (pieces_per_block_ > 1) kernel::For("block", first, end, pieces_per_block_, store_factors);
    body(first, end);
  });
}

BlockReader StripReader::Block(Val output, int ahead, Val piece) const {
  return BlockReader(target_, type_, weights_, output, target_.lanes, piece / pieces_per_block_).Down(ahead);
}

BlockReader StripReader::Reader(Val output, int ahead, Val piece) const {
  const BlockReader block = Block(output, ahead, piece);
  return pieces_per_block_ == 1 ? block : block.Subblock(piece % pieces_per_block_, Factors(output, piece) + ahead * 4);
}

Val StripReader::Upcoming(Val piece) const {
  return Select(piece < pieces_, piece, piece + (width_ / kPanelRows - 1) * pieces_) * piece_bytes_;
}

void StripReader::Prefetch(Val output, int outputs, Val bytes, int64_t more) const {
  const int64_t panel_bytes = pieces_ * piece_bytes_;
  const Val start = weights_ + output / kPanelRows * panel_bytes + bytes;
  for (int panel = 0; panel * kPanelRows < outputs; ++panel) kernel::Prefetch(start + (panel * panel_bytes + more));
}

}  // namespace gemcut::cpu
