// A template is untrusted data. These limits bound the time, memory and stack that it can take.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

namespace gemcut::jinja {

inline constexpr size_t kMaxSourceBytes = 1 << 20;
inline constexpr int kMaxSyntaxDepth = 50;        // Blocks and brackets inside one another.
inline constexpr int kMaxExpressionHeight = 200;  // `a + b + c` is three high.
inline constexpr int kMaxValueDepth = 100;        // Lists and dicts inside one another.
inline constexpr int kMaxEvaluationDepth = 500;   // Blocks and expressions in progress, through all macro calls.
inline constexpr size_t kMaxRangeItems = 100'000;
inline constexpr size_t kMaxTextBytes = 16 << 20;  // Any one string, and the output.

// The resources left to one rendering. It is thread-local, so every operation is charged without passing it around. It
// must outlive every Text and Value created during its lifetime.
class Budget {
 public:
  explicit Budget(size_t steps = 100'000'000, size_t bytes = 512 << 20);
  Budget(const Budget&) = delete;
  Budget& operator=(const Budget&) = delete;
  ~Budget();

  // A step is about the work of evaluating one name, or of passing over 64 bytes.
  static void Spend(size_t steps);
  static void SpendOnBytes(size_t bytes) { Spend(1 + bytes / 64); }

  static void Reserve(size_t bytes);
  static void Release(size_t bytes);

 private:
  size_t max_steps_;
  size_t max_bytes_;
  size_t steps_ = 0;
  size_t bytes_ = 0;
};

// An allocator that charges the budget.
template <typename T>
struct Metered {
  using value_type = T;

  Metered() = default;
  template <typename Other>
  Metered(const Metered<Other>&) {}

  T* allocate(size_t count) {
    Budget::Reserve(count * sizeof(T));
    return std::allocator<T>().allocate(count);
  }
  void deallocate(T* memory, size_t count) {
    Budget::Release(count * sizeof(T));
    std::allocator<T>().deallocate(memory, count);
  }
  bool operator==(const Metered&) const = default;
};

template <typename T>
using Vector = std::vector<T, Metered<T>>;

// Counts levels of recursion in `depth` for as long as it lives.
class Descent {
 public:
  Descent(int& depth, int limit, int line, int levels = 1);
  Descent(const Descent&) = delete;
  Descent& operator=(const Descent&) = delete;
  ~Descent() { depth_ -= levels_; }

 private:
  int& depth_;
  int levels_;
};

}  // namespace gemcut::jinja
