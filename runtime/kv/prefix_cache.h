// Keeps the KV pages of past sequences in a tree of their tokens, so that a new sequence skips the prefix that it
// shares.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/kv/kv_pages.h"
#include "runtime/kv/token_prompt.h"

namespace gemcut {

// Sequences share pages only within a scope: one tenant, adapter and salt.
std::string CacheScope(std::string_view tenant, const TokenPrompt& prompt);

// The tokens from `first` to `end`. Before the first token of a span come the span's length and hash, as negative
// numbers.
std::vector<int32_t> PageKey(const TokenPrompt& prompt, int64_t first, int64_t end);

// A node is one page's worth of tokens, or fewer at a leaf. Each pool evicts its page of a node separately: a sequence
// can resume at a position if all the global pages before it remain, and the sliding pages of one window.
// Each scope has its own tree, which is deleted with its last page.
class PrefixCache {
 public:
  // The pools must outlive the cache.
  explicit PrefixCache(std::span<KvPages> pools);
  PrefixCache(const PrefixCache&) = delete;
  PrefixCache& operator=(const PrefixCache&) = delete;
  ~PrefixCache() { DeleteBelow(root_, /*frees_pages=*/true); }

  struct Match {
    int64_t shared = 0;   // The length of the longest prefix that an earlier sequence had too.
    int64_t resumed = 0;  // How much of that prefix need not be computed. It never ends inside an unsplittable span.
  };
  // Matches the first `length` tokens of a prompt, and gives an empty sequence all the cached pages up to where it
  // resumes. The sequence must copy a partly filled page before writing to it, unless the cache has let the page go.
  Match Attach(int32_t sequence, std::string_view scope, const TokenPrompt& prompt, int64_t length);

  // Caches the pages that a sequence holds for the first `length` tokens, whose keys must not change any more.
  // `anchors` are the positions at which a later sequence is likely to resume.
  void Insert(int32_t sequence, std::string_view scope, const TokenPrompt& prompt, int64_t length,
              std::span<const int64_t> anchors);

  // Evicts idle pages of a pool until `pages` are free. There must be enough.
  void Evict(size_t pool, int64_t pages);
  void RemoveScope(std::string_view scope);

  // Empties the cache without telling the pools. It is safe in any state that an exception has left.
  void Discard();

  size_t scopes() const { return root_.children.size(); }

 private:
  using Key = std::vector<int32_t>;  // From PageKey.
  struct Node;
  using Children = std::map<Key, std::unique_ptr<Node>>;
  struct Node {
    Node* parent = nullptr;
    Children::iterator place = {};  // Among its parent's children.
    int64_t index = -2;             // Of its page in a sequence. -1 for a scope, whose key spells its name.
    std::vector<int32_t> pages;     // By pool.
    Children children = {};
  };
  struct CachedPage {
    Node* node = nullptr;  // Null if the page is not cached.
    int64_t last_used = 0;
    bool is_anchored = false;
  };
  struct MatchedNode {
    Node* node;
    int64_t end;  // The position after its last matching token.
  };

  std::vector<MatchedNode> Follow(std::string_view scope, const TokenPrompt& prompt, int64_t length) const;
  Node& ChildFor(Node& parent, Key key);
  void AddPage(Node& node, size_t pool, int32_t page);
  void RemovePage(size_t pool, int32_t page);
  void DeleteBelow(Node& top, bool frees_pages);
  void FreePages(const Node& node);
  void Prune(Node* node);
  int32_t NextToEvict(size_t pool) const;

  std::span<KvPages> pools_;
  int64_t page_tokens_;
  Node root_;
  std::vector<std::vector<CachedPage>> cached_;  // By pool and page.
  int64_t clock_ = 0;
};

}  // namespace gemcut
