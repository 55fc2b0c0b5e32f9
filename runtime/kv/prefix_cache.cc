#include "runtime/kv/prefix_cache.h"

#include <algorithm>
#include <tuple>

#include "runtime/platform/status.h"

namespace gemcut {
namespace {

constexpr int32_t kNoPage = KvPages::kNoPage;

// A turn's last tokens are often written differently when the turn is replayed, so a page more counts as near.
bool IsNearAnchor(const KvPages& pool, int64_t index, std::span<const int64_t> anchors) {
  return pool.window() == 0 || std::ranges::any_of(anchors, [&](int64_t anchor) {
           return pool.FirstSeenAt(anchor) - 1 <= index && index * pool.page_tokens() < anchor;
         });
}

}  // namespace

PrefixCache::PrefixCache(std::span<KvPages> pools)
    : pools_(pools), page_tokens_(pools.front().page_tokens()), kept_(pools.size()) {}

// The child that shares the most with some tokens is next to them in order.
std::vector<PrefixCache::Step> PrefixCache::Follow(std::string_view scope, std::span<const int32_t> tokens) const {
  std::vector<Step> path;
  const auto tree = root_.children.find({scope.begin(), scope.end()});
  if (tree == root_.children.end()) return path;
  const Node* node = tree->second.get();
  for (int64_t at = 0; at < std::ssize(tokens); at += page_tokens_) {
    const Tokens next(tokens.begin() + at, tokens.begin() + std::min<int64_t>(at + page_tokens_, std::ssize(tokens)));
    Step best = {nullptr, at};
    const auto consider = [&](const Children::value_type& child) {
      const int64_t end = at + (std::ranges::mismatch(next, child.first).in1 - next.begin());
      const bool is_whole = std::ranges::count(child.second->pages, kNoPage) == 0;
      if (end > best.end || (end == best.end && end > at && is_whole)) best = {child.second.get(), end};
    };
    const auto after = node->children.lower_bound(next);
    if (after != node->children.end()) consider(*after);
    if (after != node->children.begin()) consider(*std::prev(after));
    if (best.node != nullptr) path.push_back(best);
    if (best.end < at + page_tokens_) break;
    node = best.node;
  }
  return path;
}

PrefixCache::Match PrefixCache::Lend(int32_t sequence, std::string_view scope, std::span<const int32_t> tokens) {
  const std::vector<Step> path = Follow(scope, tokens);
  Match match;
  std::vector<int64_t> last_missing(pools_.size(), -1);
  for (const auto& [node, end] : path) {
    bool can_resume = true;
    for (size_t pool = 0; pool < pools_.size(); ++pool) {
      if (node->pages[pool] == kNoPage) last_missing[pool] = node->index;
      can_resume &= last_missing[pool] < pools_[pool].FirstSeenAt(end);
    }
    match = {end, can_resume ? end : match.resumed};
  }
  for (size_t pool = 0; pool < pools_.size(); ++pool) {
    for (int64_t index = pools_[pool].FirstSeenAt(match.resumed); index * page_tokens_ < match.resumed; ++index) {
      pools_[pool].Place(sequence, index, path[index].node->pages[pool]);
    }
  }
  return match;
}

PrefixCache::Node& PrefixCache::ChildFor(Node& parent, Tokens tokens) {
  const auto [place, is_new] = parent.children.try_emplace(std::move(tokens));
  if (is_new) {
    place->second = std::make_unique<Node>(Node{&parent, place, parent.index + 1, std::vector(pools_.size(), kNoPage)});
  }
  return *place->second;
}

void PrefixCache::Remember(int32_t sequence, std::string_view scope, std::span<const int32_t> tokens,
                           std::span<const int64_t> anchors) {
  ++clock_;
  Node* node = &ChildFor(root_, {scope.begin(), scope.end()});
  for (int64_t at = 0; at < std::ssize(tokens); at += page_tokens_) {
    node = &ChildFor(*node,
                     {tokens.begin() + at, tokens.begin() + std::min<int64_t>(at + page_tokens_, std::ssize(tokens))});
    for (size_t pool = 0; pool < pools_.size(); ++pool) {
      const int32_t own = pools_[pool].pages_of(sequence)[node->index];
      if (own == kNoPage) continue;
      if (node->pages[pool] == kNoPage) Keep(*node, pool, own);
      Kept& kept = kept_[pool][node->pages[pool]];
      kept.last_used = clock_;
      kept.is_anchored |= IsNearAnchor(pools_[pool], node->index, anchors);
    }
  }
  Prune(node);
}

// A page that has filled up since it was last kept moves from the node for its first tokens.
void PrefixCache::Keep(Node& node, size_t pool, int32_t page) {
  if (std::ssize(kept_[pool]) <= page) kept_[pool].resize(page + 1);
  if (kept_[pool][page].node != nullptr) Forget(pool, page);
  pools_[pool].SetCached(page, true);
  kept_[pool][page].node = &node;
  node.pages[pool] = page;
}

void PrefixCache::Forget(size_t pool, int32_t page) {
  Node* node = std::exchange(kept_[pool][page], {}).node;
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

// The one unused for longest. Of those last used together, a global pool loses the end and a sliding pool the start.
// Pages far from any anchor get a quarter of a pool, or one long prompt would flush every conversation's window.
int32_t PrefixCache::LeastValuable(size_t pool) const {
  const KvPages& pages = pools_[pool];
  const auto rank = [&](int32_t page) {
    const Kept& kept = kept_[pool][page];
    return std::tuple(kept.last_used, kept.is_anchored, pages.window() == 0 ? -kept.node->index : kept.node->index);
  };
  int32_t of_all = kNoPage, of_loose = kNoPage;
  int64_t loose = 0;
  for (int32_t page = 0; page < std::ssize(kept_[pool]); ++page) {
    if (kept_[pool][page].node == nullptr || pages.is_used(page)) continue;
    if (of_all == kNoPage || rank(page) < rank(of_all)) of_all = page;
    if (kept_[pool][page].is_anchored) continue;
    if (loose++ == 0 || rank(page) < rank(of_loose)) of_loose = page;
  }
  GEMCUT_CHECK(of_all != kNoPage);
  return loose > pages.capacity() / 4 ? of_loose : of_all;
}

void PrefixCache::MakeRoom(size_t pool, int64_t pages) {
  while (pools_[pool].free_pages() < pages) Forget(pool, LeastValuable(pool));
}

void PrefixCache::Clear() {
  for (size_t pool = 0; pool < pools_.size(); ++pool) {
    for (int32_t page = 0; page < std::ssize(kept_[pool]); ++page) {
      if (kept_[pool][page].node != nullptr) Forget(pool, page);
    }
  }
}

// Leaves first, since a long sequence is too deep a tree for recursion.
void PrefixCache::Discard() {
  for (Node* node = &root_; node != nullptr;) {
    const auto first = node->children.begin();
    if (first == node->children.end()) {
      node = node->parent;
    } else if (first->second == nullptr || first->second->children.empty()) {
      node->children.erase(first);
    } else {
      node = first->second.get();
    }
  }
  for (std::vector<Kept>& kept : kept_) kept.clear();
}

}  // namespace gemcut
