// Keeps the pages of past sequences in a tree of their tokens, so that a new one starts where it parts from them.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/kv/kv_pages.h"

namespace gemcut {

// A node is one page's worth of tokens, or fewer at a leaf. It loses its page in each pool separately: a sequence can
// resume wherever the global pages before it are all there, and the sliding pages of one window.
// Each scope has a tree of its own, which goes with its last page.
class PrefixCache {
 public:
  // The pools must outlive it.
  explicit PrefixCache(std::span<KvPages> pools);
  PrefixCache(const PrefixCache&) = delete;
  PrefixCache& operator=(const PrefixCache&) = delete;
  ~PrefixCache() { Clear(); }

  struct Match {
    int64_t known = 0;    // The tokens that some earlier sequence began with too.
    int64_t resumed = 0;  // Those of them that need not be computed.
  };
  // Gives an empty sequence the pages that it needs to resume. It must copy one that is filled only in part.
  Match Lend(int32_t sequence, std::string_view scope, std::span<const int32_t> tokens);

  // Keeps the pages that a sequence has for `tokens`, whose keys must not change any more. `anchors` are the positions
  // at which another is likely to resume.
  void Remember(int32_t sequence, std::string_view scope, std::span<const int32_t> tokens,
                std::span<const int64_t> anchors);

  // Frees idle pages of a pool until `pages` are free. There must be enough.
  void MakeRoom(size_t pool, int64_t pages);

  void Clear();
  // Forgets all without telling the pools, whatever state an exception has left it in.
  void Discard();

  size_t scopes() const { return root_.children.size(); }

 private:
  using Tokens = std::vector<int32_t>;
  struct Node;
  using Children = std::map<Tokens, std::unique_ptr<Node>>;
  struct Node {
    Node* parent = nullptr;
    Children::iterator place = {};  // Among its parent's.
    int64_t index = -2;             // Of its page in a sequence. -1 for a scope, whose tokens spell its name.
    std::vector<int32_t> pages;     // By pool.
    Children children = {};
  };
  struct Kept {
    Node* node = nullptr;  // Null if the page is not kept.
    int64_t last_used = 0;
    bool is_anchored = false;
  };
  struct Step {
    Node* node;
    int64_t end;  // Of the tokens that match.
  };

  std::vector<Step> Follow(std::string_view scope, std::span<const int32_t> tokens) const;
  Node& ChildFor(Node& parent, Tokens tokens);
  void Keep(Node& node, size_t pool, int32_t page);
  void Forget(size_t pool, int32_t page);
  void Prune(Node* node);
  int32_t LeastValuable(size_t pool) const;

  std::span<KvPages> pools_;
  int64_t page_tokens_;
  Node root_;
  std::vector<std::vector<Kept>> kept_;  // By pool and page.
  int64_t clock_ = 0;
};

}  // namespace gemcut
