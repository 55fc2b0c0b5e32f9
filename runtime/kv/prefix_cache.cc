#include "runtime/kv/prefix_cache.h"

#include <algorithm>
#include <tuple>

#include "runtime/platform/status.h"

namespace gemcut {
namespace {

constexpr int32_t kNoPage = KvPages::kNoPage;

// A template often replays a turn's last tokens differently, so one page before the anchor's window counts as near.
bool IsNearAnchor(const KvPages& pool, int64_t index, std::span<const int64_t> anchors) {
  return pool.window() == 0 || std::ranges::any_of(anchors, [&](int64_t anchor) {
           return pool.FirstSeenAt(anchor) - 1 <= index && index * pool.page_tokens() < anchor;
         });
}

}  // namespace

std::string CacheScope(std::string_view tenant, const TokenPrompt& prompt) {
  return Cat(tenant.size(), ":", tenant, prompt.adapter.size(), ":", prompt.adapter, prompt.salt);
}

PrefixCache::PrefixCache(std::span<KvPages> pools)
    : pools_(pools), page_tokens_(pools.front().page_tokens()), cached_(pools.size()) {}

// A span appears only in the page where it begins, since the later pages lie below that one in the tree.
std::vector<int32_t> PageKey(const TokenPrompt& prompt, int64_t first, int64_t end) {
  std::vector<int32_t> key;
  auto span = std::ranges::lower_bound(prompt.spans, first, {}, &PromptSpan::begin);
  for (int64_t position = first; position < end; ++position) {
    if (span != prompt.spans.end() && span->begin == position) {
      key.push_back(static_cast<int32_t>(span->begin - span->end));
      key.push_back(span->is_unsplittable ? -2 : -1);
      for (const uint8_t byte : span->hash) key.push_back(-1 - byte);
      ++span;
    }
    key.push_back(prompt.tokens[position]);
  }
  return key;
}

// The child that shares the longest prefix with a key is one of the key's two neighbours in sorted order.
std::vector<PrefixCache::MatchedNode> PrefixCache::Follow(std::string_view scope, const TokenPrompt& prompt,
                                                          int64_t length) const {
  std::vector<MatchedNode> path;
  const auto tree = root_.children.find({scope.begin(), scope.end()});
  if (tree == root_.children.end()) return path;
  const Node* node = tree->second.get();
  for (int64_t at = 0; at < length; at += page_tokens_) {
    const Key key = PageKey(prompt, at, std::min(at + page_tokens_, length));
    MatchedNode best = {nullptr, at};
    const auto consider = [&](const Children::value_type& child) {
      const auto is_token = [](int32_t item) { return item >= 0; };
      const int64_t end = at + std::count_if(key.begin(), std::ranges::mismatch(key, child.first).in1, is_token);
      const bool has_all_pages = std::ranges::count(child.second->pages, kNoPage) == 0;
      if (end > best.end || (end == best.end && end > at && has_all_pages)) best = {child.second.get(), end};
    };
    const auto after = node->children.lower_bound(key);
    if (after != node->children.end()) consider(*after);
    if (after != node->children.begin()) consider(*std::prev(after));
    if (best.node != nullptr) path.push_back(best);
    if (best.end < at + page_tokens_) break;
    node = best.node;
  }
  return path;
}

PrefixCache::Match PrefixCache::Attach(int32_t sequence, std::string_view scope, const TokenPrompt& prompt,
                                       int64_t length) {
  const std::vector<MatchedNode> path = Follow(scope, prompt, length);
  Match match;
  std::vector<int64_t> last_missing(pools_.size(), -1);
  for (const auto& [node, end] : path) {
    const int64_t cut = prompt.CutAtOrBefore(end);
    bool can_resume = cut > node->index * page_tokens_;  // An earlier cut was tried with an earlier page.
    for (size_t pool = 0; pool < pools_.size(); ++pool) {
      if (node->pages[pool] == kNoPage) last_missing[pool] = node->index;
      can_resume &= last_missing[pool] < pools_[pool].FirstSeenAt(cut);
    }
    match = {cut, can_resume ? cut : match.resumed};
  }
  for (size_t pool = 0; pool < pools_.size(); ++pool) {
    for (int64_t index = 0; index * page_tokens_ < match.resumed; ++index) {
      pools_[pool].Place(sequence, index, path[index].node->pages[pool]);
    }
  }
  return match;
}

PrefixCache::Node& PrefixCache::ChildFor(Node& parent, Key key) {
  const auto [place, is_new] = parent.children.try_emplace(std::move(key));
  if (is_new) {
    place->second = std::make_unique<Node>(Node{&parent, place, parent.index + 1, std::vector(pools_.size(), kNoPage)});
  }
  return *place->second;
}

void PrefixCache::Insert(int32_t sequence, std::string_view scope, const TokenPrompt& prompt, int64_t length,
                         std::span<const int64_t> anchors) {
  ++clock_;
  Node* node = &ChildFor(root_, {scope.begin(), scope.end()});
  for (int64_t at = 0; at < length; at += page_tokens_) {
    node = &ChildFor(*node, PageKey(prompt, at, std::min(at + page_tokens_, length)));
    for (size_t pool = 0; pool < pools_.size(); ++pool) {
      const int32_t own = pools_[pool].pages_of(sequence)[node->index];
      if (own == kNoPage) continue;
      if (node->pages[pool] == kNoPage) AddPage(*node, pool, own);
      CachedPage& cached = cached_[pool][node->pages[pool]];
      cached.last_used = clock_;
      cached.is_anchored |= IsNearAnchor(pools_[pool], node->index, anchors);
    }
  }
  Prune(node);
}

// A page that has gained tokens since it was last inserted leaves the node that had its shorter key.
void PrefixCache::AddPage(Node& node, size_t pool, int32_t page) {
  if (std::ssize(cached_[pool]) <= page) cached_[pool].resize(page + 1);
  if (cached_[pool][page].node != nullptr) RemovePage(pool, page);
  pools_[pool].SetCached(page, true);
  cached_[pool][page].node = &node;
  node.pages[pool] = page;
}

void PrefixCache::RemovePage(size_t pool, int32_t page) {
  Node* node = std::exchange(cached_[pool][page], {}).node;
  pools_[pool].SetCached(page, false);
  node->pages[pool] = kNoPage;
  Prune(node);
}

void PrefixCache::Prune(Node* node) {
  const auto is_missing = [](int32_t page) { return page == kNoPage; };
  while (node != &root_ && node->children.empty() && std::ranges::all_of(node->pages, is_missing)) {
    const Children::iterator place = node->place;
    node = node->parent;
    node->children.erase(place);
  }
}

// Takes the least recently used page. Of those last used together, a global pool loses the end and a sliding pool the
// start. Pages far from any anchor may fill only a quarter of a pool, or one long prompt would flush the window of
// every conversation.
int32_t PrefixCache::NextToEvict(size_t pool) const {
  const KvPages& pages = pools_[pool];
  const auto rank = [&](int32_t page) {
    const CachedPage& cached = cached_[pool][page];
    const int64_t index = cached.node->index;
    return std::tuple(cached.last_used, cached.is_anchored, pages.window() == 0 ? -index : index);
  };
  int32_t of_all = kNoPage, of_unanchored = kNoPage;
  int64_t unanchored = 0;
  for (int32_t page = 0; page < std::ssize(cached_[pool]); ++page) {
    if (cached_[pool][page].node == nullptr || pages.is_used(page)) continue;
    if (of_all == kNoPage || rank(page) < rank(of_all)) of_all = page;
    if (cached_[pool][page].is_anchored) continue;
    if (unanchored++ == 0 || rank(page) < rank(of_unanchored)) of_unanchored = page;
  }
  GEMCUT_CHECK(of_all != kNoPage);
  return unanchored > pages.capacity() / 4 ? of_unanchored : of_all;
}

void PrefixCache::Evict(size_t pool, int64_t pages) {
  while (pools_[pool].free_pages() < pages) RemovePage(pool, NextToEvict(pool));
}

void PrefixCache::RemoveScope(std::string_view scope) {
  const auto tree = root_.children.find({scope.begin(), scope.end()});
  if (tree == root_.children.end()) return;
  DeleteBelow(*tree->second, /*frees_pages=*/true);
  root_.children.erase(tree);
}

void PrefixCache::Discard() {
  DeleteBelow(root_, /*frees_pages=*/false);
  for (std::vector<CachedPage>& cached : cached_) cached.clear();
}

// Deletes leaves first, since the tree of a long sequence is too deep for recursion.
void PrefixCache::DeleteBelow(Node& top, bool frees_pages) {
  for (Node* node = &top; node != top.parent;) {
    const auto first = node->children.begin();
    if (first == node->children.end()) {
      node = node->parent;
    } else if (first->second != nullptr && !first->second->children.empty()) {
      node = first->second.get();
    } else {
      if (frees_pages) FreePages(*first->second);
      node->children.erase(first);
    }
  }
}

void PrefixCache::FreePages(const Node& node) {
  for (size_t pool = 0; pool < pools_.size(); ++pool) {
    if (node.pages[pool] == kNoPage) continue;
    cached_[pool][node.pages[pool]] = {};
    pools_[pool].SetCached(node.pages[pool], false);
  }
}

}  // namespace gemcut
