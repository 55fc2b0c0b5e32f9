// Reads and writes the pages of one KV cache, in any of its types.
#pragma once

#include "backends/gpu/simt/frame.h"

namespace gemcut::gpu {

// The first and last key that a row sees.
struct VisibleKeys {
  VisibleKeys(Val position, std::optional<Val> until, int64_t window);

  // Of a row of an op that reads a cache.
  static VisibleKeys Of(Frame& frame, mlir::Operation* op, Val row);

  Val Has(Val key) const {
    const Val not_before = key >= first;
    return not_before & (key <= last);
  }

  Val first, last;
};

// A `head` here is the first word of one head's part of a page, and a slot is a position within the page.
class CacheFormat {
 public:
  CacheFormat(Frame& frame, mlir::Value cache);

  const PageLayout& layout() const { return layout_; }
  Val Head(Val sequence, Val page_number, Val head_number) const;

  // Every thread must get to these three, with each eight quads of a head in a team. Quads are padded with zeros.
  void Write(Val head, Val slot, Val quad, const Vals& key, const Vals& value, Val is_real) const;

  // A quad of a line of f32 queries, in the form that the keys are stored in.
  Vals QueryQuad(const Memory& source, Val line, Val quad) const;

  // Copies `count` of those, each from line(query), into shared memory as [query][quad].
  Memory StageQueries(const Memory& source, int64_t count, llvm::function_ref<Val(Val query)> line) const;

  // Loading is apart from decoding, so that many loads can be in flight. The quads must lie in one block, and for a
  // key start at a multiple of their count. An 8-bit cache's scale comes last.
  Vals FetchKey(Val head, Val slot, Val quad, int quads) const;
  Vals FetchValue(Val head, Val slot, Val quad) const;
  int FetchedWords(int quads) const { return quads * layout_.quad_words + (layout_.blocks != 0 ? 1 : 0); }
  Vals Decode(llvm::ArrayRef<Val> fetched) const;

  // The quads in 16 bytes of a key.
  int chunk_quads() const { return 4 / layout_.quad_words; }

  // No less than the magnitude of any of the fetched elements, as its bits, and NaN if one is.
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
  Vals Turned(Vals x, Val quad, double factor) const;

  Frame& frame_;
  ir::CacheType type_;
  PageLayout layout_;
  Memory pages_, table_;
};

}  // namespace gemcut::gpu
