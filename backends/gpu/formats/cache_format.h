// Reads and writes the pages of one KV cache, in any of its types.
#pragma once

#include "backends/gpu/simt/frame.h"
#include "backends/kernel/visible_keys.h"

namespace gemcut::gpu {

using kernel::VisibleKeys;

// The keys that a row of an attention op sees.
VisibleKeys KeysOfRow(Frame& frame, ir::AttentionOpInterface op, Val row);

// A `head` here is the first word of one head's part of a page, and a slot is a position within the page.
class CacheFormat {
 public:
  CacheFormat(Frame& frame, mlir::Value cache);

  const PageLayout& layout() const { return layout_; }
  Val Head(Val sequence, Val page_number, Val head_number) const;

  // Every thread must reach the next three functions, with each eight quads of a head in one cluster. Quads are padded
  // with zeros.
  void Write(Val head, Val slot, Val quad, const Vals& key, const Vals& value, Val in_bounds) const;

  // A quad of a head row of f32 queries, rotated as the keys are.
  Vals QueryQuad(const Memory& source, Val head_row, Val quad) const;

  // Copies `count` queries, each from head_row(query), into shared memory as [query][quad].
  Memory StageQueries(const Memory& source, int64_t count, llvm::function_ref<Val(Val query)> head_row) const;

  // Fetching is separate from decoding, so that many loads can be in flight. The quads must lie in one block, and a
  // key's must start at a multiple of their count. An 8-bit cache's scale is the last word.
  Vals FetchKey(Val head, Val slot, Val quad, int quads) const;
  Vals FetchValue(Val head, Val slot, Val quad) const;
  int FetchedWords(int quads) const { return quads * layout_.quad_words + (layout_.blocks != 0 ? 1 : 0); }
  Vals Decode(llvm::ArrayRef<Val> fetched) const;

  // The quads in 16 bytes of a key.
  int chunk_quads() const { return 4 / layout_.quad_words; }

  // The bits of an upper bound on the fetched elements' magnitudes, or of a NaN if one is.
  Val BoundBits(llvm::ArrayRef<Val> fetched) const;

  // element(index) for each index of the quad, or 0 past the head's size.
  Vals Padded(Val quad, llvm::function_ref<Val(Val index)> element) const;

 private:
  struct Encoded {
    Vals words;
    Val scale;
  };
  Val KeyAt(Val head, Val slot, Val quad) const;
  Encoded Encode(const Vals& x) const;
  Vals WithScale(Vals words, Val scales, Val slot, Val quad) const;
  Vals Rotated(Vals x, Val quad, double factor) const;

  Frame& frame_;
  ir::CacheType type_;
  PageLayout layout_;
  Memory pages_, table_;
};

}  // namespace gemcut::gpu
