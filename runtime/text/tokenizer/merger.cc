#include "runtime/text/tokenizer/merger.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "runtime/platform/unicode.h"

namespace gemcut {
namespace {

// A longer word is merged a window at a time. The tokens in a window's margin may depend on what follows, so the next
// window starts with them.
constexpr size_t kWindowBytes = 64 << 10;
constexpr size_t kMarginBytes = 8 << 10;

}  // namespace

Merger::Merger(const Vocabulary& vocabulary)
    : vocabulary_(vocabulary), starts_from_bytes_(vocabulary.stored().alphabet() == schema::Alphabet::Bytes) {}

void Merger::Encode(std::string_view word, std::vector<int32_t>& ids) {
  if (const int32_t whole = vocabulary_.stored().whole_words() ? vocabulary_.Find(word) : kNoToken; whole != kNoToken) {
    ids.push_back(whole);
    return;
  }
  word_ = starts_from_bytes_ && vocabulary_.stored().unknown() == kNoToken ? WithoutMissingBytes(word) : word;
  after_unknown_ = false;
  for (size_t done = 0; done < word_.size();) {
    const size_t end = TakeSymbols(done);
    const size_t settled = end - done < kWindowBytes ? end : end - kMarginBytes;
    MergeAll();
    for (int32_t i = 0; done < settled; i = symbols_[i].next) {
      Emit(symbols_[i], ids);
      done = symbols_[i].end;
    }
  }
}

// SmolLM2 has no token for some control characters. The tokenizers library drops them, and lets their neighbours merge.
std::string_view Merger::WithoutMissingBytes(std::string_view word) {
  const auto is_missing = [&](char byte) { return vocabulary_.ByteToken(byte) == kNoToken; };
  if (std::ranges::none_of(word, is_missing)) return word;
  kept_bytes_ = word;
  std::erase_if(kept_bytes_, is_missing);
  return kept_bytes_;
}

// Returns where it stopped: at the window's end, or at the first boundary that no token spans. SentencePiece treats a
// text as one word, and these cuts keep the heap small without changing the result.
size_t Merger::TakeSymbols(size_t begin) {
  symbols_.clear();
  auto at = static_cast<uint32_t>(begin);
  do {
    const uint32_t end = at + (starts_from_bytes_ ? 1 : unicode::First(word_.substr(at)).bytes);
    const auto index = static_cast<int32_t>(symbols_.size());
    symbols_.push_back({.begin = at, .end = end, .previous = index - 1, .next = index + 1, .token = kNoToken});
    at = end;
  } while (at < word_.size() && at - begin < kWindowBytes && vocabulary_.MayJoin(word_[at - 1], word_[at]));
  symbols_.back().next = kNone;
  return at;
}

void Merger::Propose(int32_t left) {
  if (left == kNone || symbols_[left].next == kNone) return;
  const Symbol& symbol = symbols_[left];
  const uint32_t end = symbols_[symbol.next].end;
  const int32_t token = vocabulary_.Find(word_.substr(symbol.begin, end - symbol.begin));
  if (token == kNoToken) return;
  if (const std::optional<uint32_t> rank = vocabulary_.MergeRank(token, symbol.end - symbol.begin)) {
    heap_.push_back({*rank, left, end, token});
    std::push_heap(heap_.begin(), heap_.end(), std::greater());
  }
}

void Merger::MergeAll() {
  for (int32_t i = 0; i < std::ssize(symbols_); ++i) Propose(i);
  while (!heap_.empty()) {
    std::pop_heap(heap_.begin(), heap_.end(), std::greater());
    const Candidate best = heap_.back();
    heap_.pop_back();
    Symbol& left = symbols_[best.left];
    if (left.next == kNone || symbols_[left.next].end != best.end) continue;

    left.end = best.end;
    left.token = best.token;
    left.next = std::exchange(symbols_[left.next].next, kNone);
    if (left.next != kNone) symbols_[left.next].previous = best.left;
    Propose(left.previous);
    Propose(best.left);
  }
}

void Merger::Emit(const Symbol& symbol, std::vector<int32_t>& ids) {
  const bool after_unknown = std::exchange(after_unknown_, false);
  const std::string_view text = word_.substr(symbol.begin, symbol.end - symbol.begin);
  const int32_t token = symbol.token != kNoToken ? symbol.token : vocabulary_.Find(text);
  if (token != kNoToken) {
    ids.push_back(token);
  } else if (std::ranges::all_of(text, [&](char byte) { return vocabulary_.ByteToken(byte) != kNoToken; })) {
    for (const char byte : text) ids.push_back(vocabulary_.ByteToken(byte));
  } else if (const schema::Tokenizer& stored = vocabulary_.stored(); stored.unknown() != kNoToken) {
    if (!after_unknown || !stored.fuse_unknown()) ids.push_back(stored.unknown());
    after_unknown_ = true;
  }
}

}  // namespace gemcut
