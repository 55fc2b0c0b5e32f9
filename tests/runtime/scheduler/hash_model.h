// A model whose logits are a hash of the keys that it reads through its page tables, so that any wrong page shows.
#pragma once

#include <cmath>

#include "runtime/scheduler/page_allocator.h"
#include "tests/support/byte_tokenizer.h"

namespace gemcut {

struct HashShape {
  std::vector<int64_t> windows = {0, 24};
  int64_t spare_pages = 1000;  // In each pool, beyond the least that it may have.
  int32_t sequences = 4;
  int64_t chunk = 40;
  bool entries_agree = true;
  int64_t most_rows = 1000;
  PrefixCaching caching = PrefixCaching::kShared;
  Towers* towers = nullptr;  // Their soft tokens must have one whole number each.
  int64_t longest_block = 0;
  bool has_slow_steps = false;
};

class HashModel : public BatchModel {
 public:
  static constexpr int64_t kPageTokens = 16, kContext = 320;
  static constexpr int32_t kOverflows = kFirstByte + '!';  // Its logits are not finite.
  static constexpr double kStepSeconds = 0.02, kRowSeconds = 0.001;

  explicit HashModel(HashShape shape) : shape_(std::move(shape)) {
    for (const int64_t window : shape_.windows) {
      const int64_t rows = std::max(shape_.chunk, shape_.longest_block);
      const int64_t pages = KvPages::MostInUse(window, kPageTokens, kContext, rows) + 1 + shape_.spare_pages;
      pools_.emplace_back(window, kPageTokens, shape_.sequences, kContext / kPageTokens, pages);
      keys_[window].resize(pages * kPageTokens);
    }
  }

  // The token that a soft row acts as, if it sees this many rows ahead.
  static int32_t Embedded(int32_t token, int32_t value, int64_t ahead) {
    return token + kVocabulary * (value + static_cast<int32_t>(ahead) * 20'000);
  }

  // What follows `tokens`, worked out with no pages.
  std::vector<float> Expected(std::span<const int32_t> tokens, int64_t prompt_size) const {
    std::vector<uint64_t> keys;
    for (const int32_t token : tokens) {
      keys.push_back(KeyOf(keys.empty() ? 0 : keys.back(), token,
                           std::ssize(keys) < prompt_size ? EntryKind::Prefill : EntryKind::Decode));
    }
    return LogitsAt(std::ssize(tokens) - 1, tokens.back(),
                    [&](const KvPages&, int64_t position) { return keys[position]; });
  }

  Traits traits() const override {
    return {kVocabulary,          kContext, shape_.sequences, shape_.chunk, shape_.entries_agree, shape_.longest_block,
            shape_.has_slow_steps};
  }
  Towers* towers() override { return shape_.towers; }
  std::span<KvPages> pools() override { return pools_; }
  bool Fits(EntryKind /*entry*/, int64_t rows, int64_t /*wanted*/, int64_t /*length*/) const override {
    return rows <= shape_.most_rows;
  }

  absl::Status CopyPage(const KvPages& pool, int32_t from, int32_t to) override {
    RETURN_IF_ERROR(fail());
    std::vector<uint64_t>& keys = keys_[pool.window()];
    std::copy_n(&keys.at(from * kPageTokens), kPageTokens, &keys.at(to * kPageTokens));
    return absl::OkStatus();
  }

  // A step that fails leaves nonsense where it was to write.
  absl::StatusOr<Logits> Run(EntryKind entry, const Batch& batch) override {
    EXPECT_LE(std::ssize(batch.tokens), shape_.most_rows);
    EXPECT_TRUE(entry == EntryKind::Prefill || batch.inputs.empty());
    batches.push_back(batch);
    seconds += kStepSeconds + kRowSeconds * static_cast<double>(batch.tokens.size());
    const absl::Status status = fail();
    for (size_t row = 0; row < batch.tokens.size(); ++row) {
      const int32_t sequence = batch.sequences[row], position = batch.positions[row];
      const uint64_t before = position == 0 ? 0 : Key(pools_.front(), sequence, position - 1);
      for (const KvPages& pool : pools_)
        Key(pool, sequence, position) = status.ok() ? KeyOf(before, TokenAt(batch, row), entry) : 666;
    }
    RETURN_IF_ERROR(status);
    logits_.clear();
    for (const int32_t row : batch.wanted) {
      const auto key = [&](const KvPages& pool, int64_t position) { return Key(pool, batch.sequences[row], position); };
      std::ranges::copy(LogitsAt(batch.positions[row], batch.tokens[row], key), std::back_inserter(logits_));
    }
    rows_.clear();
    for (size_t at = 0; at < logits_.size(); at += kVocabulary)
      rows_.push_back({std::span(logits_).subspan(at, kVocabulary)});
    return Logits(rows_);
  }

  // Until its last slice, such a step has written nonsense.
  SlowStep BeginSlowStep(const Batch& batch) override {
    for (int64_t row = 0; row < batch.rows(); ++row) {
      for (const KvPages& pool : pools_) Key(pool, batch.sequences[row], batch.positions[row]) = 666;
    }
    const double whole = kStepSeconds + kRowSeconds * static_cast<double>(batch.rows());
    return [this, batch, whole, left = whole](double slice) mutable -> absl::StatusOr<bool> {
      seconds += std::min(slice, left);
      left -= slice;
      if (left > 0) return false;
      seconds -= whole;
      RETURN_IF_ERROR(Run(EntryKind::Prefill, batch).status());
      return true;
    };
  }

  std::function<absl::Status()> fail = absl::OkStatus;
  std::vector<Batch> batches;
  double seconds = 0;

 private:
  static uint64_t Mix(uint64_t a, uint64_t b) { return std::rotl((a ^ b) * 0x9e3779b97f4a7c15, 29) + 1; }

  static int32_t TokenAt(const Batch& batch, size_t row) {
    if (!batch.inputs.contains(kIsSoftInput)) return batch.tokens[row];
    const auto value = static_cast<int32_t>(std::get<std::vector<float>>(batch.inputs.at(kSoftTokensInput)).at(row));
    EXPECT_EQ(std::get<std::vector<float>>(batch.inputs.at(kIsSoftInput)).at(row), value == 0 ? 0 : 1);
    int64_t ahead = 0;
    if (const auto until = batch.inputs.find(kUntilInput); until != batch.inputs.end()) {
      ahead = std::get<std::vector<int32_t>>(until->second).at(row) - batch.positions[row];
      EXPECT_EQ(batch.sequences.at(row + ahead), batch.sequences[row]);
    }
    return Embedded(batch.tokens[row], value, ahead);
  }

  uint64_t KeyOf(uint64_t before, int32_t token, EntryKind entry) const {
    return Mix(before, token + (!shape_.entries_agree && entry == EntryKind::Decode ? kVocabulary : 0));
  }

  uint64_t& Key(const KvPages& pool, int32_t sequence, int64_t position) {
    return keys_[pool.window()].at(pool.pages_of(sequence)[position / kPageTokens] * kPageTokens +
                                   position % kPageTokens);
  }

  // Favours four letters. After an "a" it usually says "b", and so on, so that there is something to draft.
  std::vector<float> LogitsAt(int64_t position, int32_t token,
                              absl::FunctionRef<uint64_t(const KvPages&, int64_t)> key) const {
    uint64_t hash = 0;
    for (const KvPages& pool : pools_) {
      const int64_t oldest = pool.window() == 0 ? 0 : std::max<int64_t>(0, position + 1 - pool.window());
      for (int64_t seen = oldest; seen <= position; ++seen) hash = Mix(hash, key(pool, seen));
    }
    std::vector<float> logits(kVocabulary, token == kOverflows ? NAN : -50);
    for (int letter = 0; letter < 4; ++letter) {
      logits[kFirstByte + 'a' + letter] =
          static_cast<float>(Mix(hash, letter) % 4096) / 1024 + (letter == token % 4 ? 3.0F : 0);
    }
    return logits;
  }

  HashShape shape_;
  std::vector<KvPages> pools_;
  std::map<int64_t, std::vector<uint64_t>> keys_;  // By window.
  std::vector<float> logits_;
  std::vector<LogitsRow> rows_;
};

}  // namespace gemcut
