// Writes small modules as text, with seeded random weights. Each case is an entry point of its own.
#pragma once

#include <functional>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "backends/weights/weight_source.h"
#include "ir/encodings/encoding.h"
#include "runtime/artifact/entry_points.h"

namespace gemcut {

// A value of the entry point that is being written.
struct Term {
  std::string name, type;
  int64_t width = 0;  // The elements in a row, over all heads. For a matrix, its number of rows.
};

// The text of the attribute that gives an entry point this kind.
inline std::string KindAttribute(EntryKind kind) { return Cat("gemcut.kind = \"", KindName(kind), "\""); }

class ModuleText {
 public:
  static constexpr int kTokens = 300;  // The rows of every input's table.

  explicit ModuleText(uint32_t seed = 2024) : random_(seed) {}

  // From now on, an input that is at least this wide, and whose values are finite and would fill its table, starts
  // again after `rows`, so that it compresses.
  void RepeatInputsAfter(int rows, int64_t least_width = 0) {
    distinct_rows_ = rows;
    least_repeated_width_ = least_width;
  }

  int Between(int low, int high) { return low + random_() % (high - low + 1); }
  std::vector<float> Uniform(int64_t count, float low = -1, float high = 1);

  // Weights. A random matrix has random codes and group scales, and values of the order of 1 / sqrt(columns).
  Term Matrix(std::string_view encoding, int64_t rows, int64_t columns);
  Term Matrix(std::string_view encoding, int64_t columns, const std::vector<float>& values);
  // `byte` gives each byte of each block in a row, and only the scales and offsets are random.
  Term Blocks(const Encoding& encoding, int64_t rows, int64_t columns,
              const std::function<uint8_t(int64_t row, int64_t index)>& byte);
  Term InLines(const Term& matrix);
  Term Vector(const std::vector<float>& values);

  // Rows that tokens choose from an f32 table, which repeats `values` as often as it takes to fill it.
  Term Input(int64_t width, const std::vector<float>& values);
  Term Input(int64_t width) { return Input(width, Uniform(kTokens * width)); }
  // Rows that are far from the ties of `quantize`, with a different scale in each block.
  Term InputClearOfTies(int64_t width);

  // A further input of the entry point, whose f32 rows the batch gives under `name`.
  Term FloatInput(const std::string& name, int64_t width);

  Term Gather(const Term& table, int64_t columns);
  Term Unary(std::string_view op, const Term& x);
  Term By(std::string_view op, const Term& x, float amount);
  Term Binary(std::string_view op, const Term& a, const Term& b);
  Term Mean(const Term& x, int64_t heads = 0);
  Term RmsNorm(const Term& x, const Term& gain);
  Term LayerNorm(const Term& x, const Term& gain, const Term& bias);
  Term Quantize(const Term& x, std::string_view element = "!gemcut.q8");
  Term Reshape(const Term& x, int64_t heads);  // Gives flat rows if `heads` is 0.
  Term Linear(const Term& x, const Term& matrix) { return Linear(x, std::vector{matrix}).front(); }
  std::vector<Term> Linear(const Term& x, const std::vector<Term>& matrices);
  Term Angles(const std::vector<float>& frequencies);
  Term Rope(const Term& x, const Term& angles, bool adjacent);

  // Adds any other op with one result. `op` is its text after "gemcut.".
  Term Emit(const std::string& op, std::string type, int64_t width);

  // Experts. Route gives the choices and their routing weights.
  Term Stack(std::string_view encoding, int64_t experts, int64_t rows, int64_t columns);
  std::pair<Term, Term> Route(const Term& scores, int64_t chosen);
  Term GatherChosen(const Term& table, int64_t columns, const Term& choices);
  Term Linear(const Term& x, const Term& stack, const Term& choices);
  Term SumHeads(const Term& x);

  struct Attention {
    int64_t cache_heads, group, head_size, window;
    std::string_view element;
    float cap = 0;
    bool both_ways = false;
  };
  // Writes to a new cache, and attends in primitives. All three inputs have heads.
  Term Attend(const Term& queries, const Term& keys, const Term& values, const Attention& attention);

  // Ends an entry point, which takes the caches that it writes, and returns the wanted rows of `result`. The next one
  // starts with the same terms, until Clear().
  void Return(const std::string& entry, const Term& result, std::string_view attributes = "");
  void Clear();

  std::string text() const;
  WeightSource weights() const;

 private:
  struct Entry {
    std::string name, attributes, body;
    Term logits;
    std::vector<Term> inputs;
    std::map<size_t, std::string> written;
  };

  struct StoredRows {
    std::string bytes;
    int64_t row_bytes;
  };

  Term Stored(const Encoding& encoding, int64_t rows, int64_t columns, Bytes bytes);
  std::string Declare(const std::string& type, int64_t rows, Bytes bytes);

  std::mt19937 random_;
  std::map<std::string, StoredRows, std::less<>> stored_;
  std::string declarations_;
  std::vector<std::string> cache_types_;
  std::vector<Entry> entries_;
  std::string body_;
  std::vector<Term> inputs_;               // Those other than tokens, positions, sequences and wanted.
  std::map<size_t, std::string> written_;  // The newest version of each cache that `body_` writes.
  int terms_ = 0;
  int distinct_rows_ = kTokens;
  int64_t least_repeated_width_ = 0;
};

}  // namespace gemcut
