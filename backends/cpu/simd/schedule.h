// How the CPU's kernels tile their work, apart from what they compute. No value here changes the order of a sum, so
// every schedule gives the same bits. The sizes that do fix that order are kRowLanes, the KV page and ir::KeySplits.
#pragma once

#include <cstdint>

namespace gemcut::cpu {

// A register tile: the accumulators of a matmul's inner loop, as vectors of outputs by rows of the batch.
struct Tile {
  int vectors;
  int rows;
};

// A matmul of many rows unpacks a chunk of weights into scratch, and runs `tile` over that. Fewer rows read the packed
// weights directly, in smaller tiles.
struct MatmulSchedule {
  Tile tile;
  int min_rows_to_unpack;
  int chunk_inputs;  // The inputs that are unpacked at once. A strip of them should fit in L1.
  Tile packed_tile;  // The most vectors, and the most rows, of a tile over packed weights. The rows are a power of two.
  int packed_accumulators = 8;  // The most vectors of sums in such a tile, which leaves registers to unpack in.
  // The first `tile` of rows fills the scratch as it goes, so the unpacking runs beside its products, on other
  // pipelines.
  bool first_tile_unpacks = false;
};

struct Schedule {
  MatmulSchedule integer_matmul;  // For rows of q8 or i8.
  // On x86, for weights with groups of 16, which take more registers and more work to unpack.
  MatmulSchedule two_group_matmul = {
      .tile = {2, 4}, .min_rows_to_unpack = 8, .chunk_inputs = 256, .packed_tile = {4, 4}};
  MatmulSchedule float_matmul;  // For rows of f32 times plain floats. FloatStep adapts it to other weights.

  int64_t row_grain = 12;                // A multiple of every tile's rows.
  int64_t block_rows = 264;              // The rows of a matmul's work item: a multiple of that.
  int64_t enough_strips = 64;            // A matmul with fewer can cut its work items into subitems.
  int64_t min_weights_to_cut = 1 << 15;  // A smaller item takes about as long as handing out its subitems would.
  int64_t narrow_strip_rows = 64;        // The most rows for which those subitems divide the outputs.
  int64_t packed_inputs = 128;           // The inputs that a tile over packed weights takes before it stores its sums.
  int64_t prefetch_bytes = 2048;  // How far ahead it prefetches. The hardware's own prefetcher stops at each page.

  int64_t expert_item_weights = 1 << 17;  // The fewest weights in an expert's work item, which repay listing its rows.

  int query_heads_per_tile = 4;   // The most query heads of one row that share each load of a key or a value.
  Tile attention_tile;            // For the rows of a prompt: vectors of keys, or of a value's elements, by queries.
  int64_t queries_per_item = 24;  // A prompt's work item takes enough rows that this many queries reuse each KV page.

  int64_t rows_per_item = 4;  // The rows of a row-wise kernel's work item, which the runtime may cut into single rows.
  // More if it writes a KV cache: neighbouring keys share cache lines, which two threads should not both write.
  int64_t kv_rows_per_item = 32;
};

}  // namespace gemcut::cpu
