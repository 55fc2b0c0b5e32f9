#include "tools/driver/cases/module_text.h"

#include <bit>
#include <cmath>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"

namespace gemcut {
namespace {

using absl::Substitute;

std::string Literal(float value) { return absl::StrFormat("%.9e", value); }

std::string HeadsType(int64_t heads, int64_t width) { return Cat("tensor<?x", heads, "x", width, "xf32>"); }

std::string RowsType(int64_t heads, int64_t width) {
  return heads == 0 ? Cat("tensor<?x", width, "xf32>") : HeadsType(heads, width / heads);
}

std::string MatrixType(std::string_view encoding, int64_t rows, int64_t columns) {
  return Cat("!gemcut.matrix<", rows, "x", columns, ", ", encoding, ">");
}

// The byte of a scale that has the top of its exponent.
uint8_t HighByte(FloatFormat format, float value) {
  if (format == FloatFormat::kF16) return FloatToHalf(value) >> 8;
  if (format == FloatFormat::kE4M3) return FloatToE4M3(value);
  return std::bit_cast<uint32_t>(value) >> (format == FloatFormat::kE8M0 ? 23 : 24);
}

// Redraws the block's scale and offset until its weights have about this magnitude.
void DrawScales(const Encoding& encoding, float magnitude, std::mt19937& random, std::span<std::byte> stored) {
  if (encoding.scale_format == FloatFormat::kNone) return;
  const auto draw = [&](auto Block::* field, FloatFormat format, float size) {
    Block block;
    const auto read_high_byte = [&] {
      encoding.read(stored.data(), block);
      return block.*field >> (WidthInBits(format) - 8);
    };
    // In every encoding, the field's high byte is at one of these offsets. IQ1_M has only its top half at the last,
    // which is enough to keep the scale near this size.
    for (std::byte* byte : {&stored[0], &stored[1], &stored[3], &stored.back(), &stored.back() - 2}) {
      const auto before = read_high_byte();
      *byte = ~*byte;
      const bool is_field = read_high_byte() != before;
      *byte = ~*byte;
      if (!is_field) continue;
      const float value = size * (1 + random() % 4);
      *byte = std::byte{HighByte(format, random() & 0x80 ? -value : value)};
      return;
    }
  };
  const int number_bits = encoding.table.empty() ? encoding.bits : std::bit_width<unsigned>(encoding.zero_point);
  const float range = encoding.scale_format == FloatFormat::kE4M3 ? magnitude / encoding.unit : magnitude;
  draw(&Block::scale, encoding.scale_format, std::ldexp(range, -number_bits - encoding.group_scale_bits));
  if (encoding.has_offset)
    draw(&Block::offset, FloatFormat::kF16, std::ldexp(magnitude, -1 - encoding.group_offset_bits));
}

}  // namespace

std::vector<float> ModuleText::Uniform(int64_t count, float low, float high) {
  std::vector<float> values(count);
  for (float& value : values) value = low + (high - low) * std::ldexp(static_cast<float>(random_() >> 8), -24);
  return values;
}

Term ModuleText::Emit(const std::string& op, std::string type, int64_t width) {
  Term term{Cat("%", terms_++), std::move(type), width};
  body_ += Cat("  ", term.name, " = gemcut.", op, "\n");
  return term;
}

std::string ModuleText::Declare(const std::string& type, int64_t rows, Bytes bytes) {
  const std::string name = Cat("w", stored_.size());
  stored_[name] = {std::string(AsText(bytes)), std::ssize(bytes) / rows};
  declarations_ += Substitute("gemcut.weight @$0 from \"$0\" : $1\n", name, type);
  return name;
}

Term ModuleText::Stored(const Encoding& encoding, int64_t rows, int64_t columns, Bytes bytes) {
  const std::string type = MatrixType(encoding.name, rows, columns);
  return Emit(Cat("load @", Declare(type, rows, bytes), " : ", type), type, rows);
}

Term ModuleText::Matrix(std::string_view name, int64_t rows, int64_t columns) {
  const Encoding& encoding = *FindEncoding(name);
  const auto any_but_nan = [&](int64_t, int64_t) {
    const uint8_t byte = random_();
    return encoding.has_integer_codes() || !std::isnan(E4M3ToFloat(byte)) ? byte : 0;
  };
  if (encoding.quantized()) return Blocks(encoding, rows, columns, any_but_nan);
  const float bound = 2 / std::sqrt(static_cast<float>(columns));
  return Matrix(name, columns, Uniform(rows * columns, -bound, bound));
}

Term ModuleText::Blocks(const Encoding& encoding, int64_t rows, int64_t columns,
                        const std::function<uint8_t(int64_t row, int64_t index)>& byte) {
  std::vector<std::byte> bytes(rows * encoding.RowBytes(columns));
  for (int64_t first = 0; first < std::ssize(bytes); first += encoding.block_bytes) {
    const std::span block(&bytes[first], encoding.block_bytes);
    for (int i = 0; i < encoding.block_bytes; ++i) block[i] = std::byte{byte(first / encoding.RowBytes(columns), i)};
    DrawScales(encoding, 1 / std::sqrt(static_cast<float>(columns)), random_, block);
  }
  return Stored(encoding, rows, columns, bytes);
}

Term ModuleText::Matrix(std::string_view name, int64_t columns, const std::vector<float>& values) {
  const Encoding& encoding = *FindEncoding(name);
  std::vector<std::byte> bytes(encoding.RowBytes(std::ssize(values)));
  Encode(encoding, values, bytes);
  return Stored(encoding, std::ssize(values) / columns, columns, bytes);
}

Term ModuleText::InLines(const Term& matrix) {
  const std::string type = Cat(matrix.type.substr(0, matrix.type.size() - 1), ", lines>");
  return Emit(Substitute("pack $0 : $1 -> $2", matrix.name, matrix.type, type), type, matrix.width);
}

Term ModuleText::Vector(const std::vector<float>& values) {
  const std::string name = Declare(MatrixType("f32", 1, std::ssize(values)), 1, std::as_bytes(std::span(values)));
  const std::string type = Cat("tensor<", values.size(), "xf32>");
  return Emit(Cat("load @", name, " : ", type), type, std::ssize(values));
}

Term ModuleText::Input(int64_t width, const std::vector<float>& values) {
  std::vector<float> table(kTokens * width);
  const bool repeats = width >= least_repeated_width_ && values.size() >= table.size() &&
                       std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
  const size_t period = repeats ? distinct_rows_ * width : values.size();
  for (size_t i = 0; i < table.size(); ++i) table[i] = values[i % period];
  return Gather(Matrix("f32", width, table), width);
}

Term ModuleText::InputClearOfTies(int64_t width) {
  std::vector<float> values = Uniform(kTokens * width, -0.4, 0.4);
  for (size_t first = 0; first + 32 <= values.size(); first += 32) {
    const std::span block(&values[first], 32);
    for (float& value : block) value += static_cast<int>(random_() % 253) - 126;
    block[random_() % 32] = random_() % 2 == 0 ? 127 : -127;
    const float scale = Uniform(1, 0.002, 0.02).front();
    for (float& value : block) value *= scale;
  }
  return Input(width, values);
}

Term ModuleText::FloatInput(const std::string& name, int64_t width) {
  return inputs_.emplace_back(Cat("%", name), RowsType(0, width), width);
}

Term ModuleText::Gather(const Term& table, int64_t columns) {
  const std::string type = RowsType(0, columns);
  return Emit(Substitute("gather $0[%tokens] : $1, !ids -> $2", table.name, table.type, type), type, columns);
}

Term ModuleText::Unary(std::string_view op, const Term& x) {
  return Emit(Cat(op, " ", x.name, " : ", x.type), x.type, x.width);
}

Term ModuleText::By(std::string_view op, const Term& x, float amount) {
  return Emit(Cat(op, " ", x.name, " by ", Literal(amount), " : ", x.type), x.type, x.width);
}

Term ModuleText::Binary(std::string_view op, const Term& a, const Term& b) {
  return Emit(Cat(op, " ", a.name, ", ", b.name, " : ", a.type, ", ", b.type), a.type, a.width);
}

Term ModuleText::Mean(const Term& x, int64_t heads) {
  const int64_t width = std::max<int64_t>(heads, 1);
  return Emit(Substitute("mean $0 : $1 -> $2", x.name, x.type, RowsType(heads, width)), RowsType(heads, width), width);
}

Term ModuleText::RmsNorm(const Term& x, const Term& gain) {
  return Emit(Substitute("rms_norm $0, $1 eps 1.0e-2 : $2, $3", x.name, gain.name, x.type, gain.type), x.type, x.width);
}

Term ModuleText::LayerNorm(const Term& x, const Term& gain, const Term& bias) {
  return Emit(Substitute("layer_norm $0, $1, $2 eps 1.0e-2 : $3, $4", x.name, gain.name, bias.name, x.type, gain.type),
              x.type, x.width);
}

Term ModuleText::Quantize(const Term& x, std::string_view element) {
  const std::string type = Cat("tensor<?x", x.width, "x", element, ">");
  return Emit(Substitute("quantize $0 : $1 -> $2", x.name, x.type, type), type, x.width);
}

Term ModuleText::Reshape(const Term& x, int64_t heads) {
  const std::string type = RowsType(heads, x.width);
  return Emit(Substitute("reshape $0 : $1 -> $2", x.name, x.type, type), type, x.width);
}

std::vector<Term> ModuleText::Linear(const Term& x, const std::vector<Term>& matrices) {
  std::vector<Term> operands = {x};
  std::vector<Term> parts;
  for (const Term& matrix : matrices) {
    operands.push_back(matrix);
    parts.push_back({Cat("%", terms_++), RowsType(0, matrix.width), matrix.width});
  }
  const auto list = [](const std::vector<Term>& terms, std::string Term::* field) {
    return absl::StrJoin(terms, ", ", [&](std::string* text, const Term& term) { *text += term.*field; });
  };
  body_ += Substitute("  $0 = gemcut.linear $1 : ($2) -> ($3)\n", list(parts, &Term::name), list(operands, &Term::name),
                      list(operands, &Term::type), list(parts, &Term::type));
  return parts;
}

Term ModuleText::Stack(std::string_view encoding, int64_t experts, int64_t rows, int64_t columns) {
  const std::string flat = Cat("w", stored_.size());
  Matrix(encoding, experts * rows, columns);
  const std::string type = Cat("!gemcut.matrix<", experts, "x", rows, "x", columns, ", ", encoding, ">");
  return Emit(Cat("load @", Declare(type, experts * rows, AsBytes(stored_.at(flat).bytes)), " : ", type), type, rows);
}

std::pair<Term, Term> ModuleText::Route(const Term& scores, int64_t chosen) {
  const Term choices = {Cat("%", terms_++), Cat("tensor<?x", chosen, "xi32>"), chosen};
  const Term shares = {Cat("%", terms_++), HeadsType(chosen, 1), chosen};
  body_ += Substitute("  $0, $1 = gemcut.route $2 : $3 -> $4, $5\n", choices.name, shares.name, scores.name,
                      scores.type, choices.type, shares.type);
  return {choices, shares};
}

Term ModuleText::GatherChosen(const Term& table, int64_t columns, const Term& choices) {
  const std::string type = HeadsType(choices.width, columns);
  return Emit(Substitute("gather $0[$1] : $2, $3 -> $4", table.name, choices.name, table.type, choices.type, type),
              type, choices.width * columns);
}

Term ModuleText::Linear(const Term& x, const Term& stack, const Term& choices) {
  const std::string type = HeadsType(choices.width, stack.width);
  return Emit(Substitute("linear $0, $1 choosing $2 : ($3, $4 choosing $5) -> $6", x.name, stack.name, choices.name,
                         x.type, stack.type, choices.type, type),
              type, choices.width * stack.width);
}

Term ModuleText::SumHeads(const Term& x) {
  const int64_t width = x.width / std::stoi(x.type.substr(std::string_view("tensor<?x").size()));
  const std::string type = RowsType(0, width);
  return Emit(Substitute("sum_heads $0 : $1 -> $2", x.name, x.type, type), type, width);
}

Term ModuleText::Angles(const std::vector<float>& frequencies) {
  const Term vector = Vector(frequencies);
  const std::string type = RowsType(0, 2 * vector.width);
  return Emit(Substitute("rope_angles %p, $0 : !ids, $1 -> $2", vector.name, vector.type, type), type,
              2 * vector.width);
}

Term ModuleText::Rope(const Term& x, const Term& angles, bool adjacent) {
  return Emit(
      Substitute("rope $0, $1 $2 : $3, $4", x.name, angles.name, adjacent ? "adjacent" : "", x.type, angles.type),
      x.type, x.width);
}

Term ModuleText::Attend(const Term& queries, const Term& keys, const Term& values, const Attention& a) {
  const size_t layer = cache_types_.size();
  const std::string type = cache_types_.emplace_back(
      Cat("!gemcut.cache<", a.cache_heads, "x", a.head_size, "x", a.element, ", window ", a.window, ">"));
  const Term cache = Emit(Substitute("cache_write %cache$0, $1, $2 at %p, %s : $3, $4, !ids", layer, keys.name,
                                     values.name, type, keys.type),
                          type, 0);
  written_[layer] = cache.name;
  const std::string until =
      a.both_ways ? " until " + Emit(Substitute("last_positions %p, %s window $0 : !ids", a.window), "!ids", 1).name
                  : "";
  const auto read = [&](const char* op, const Term& x, const std::string& result) {
    return Emit(
        Substitute("$0 $1, $2 at %p, %s$6 : $3, $4, !ids -> $5", op, x.name, cache.name, x.type, type, result, until),
        result, x.width);
  };

  Term scores = read("attention_scores", queries, Cat("tensor<?x", a.cache_heads * a.group, "x?xf32>"));
  scores = By("scale", scores, 1 / std::sqrt(static_cast<float>(a.head_size)));
  if (a.cap != 0) scores = By("scale", Unary("tanh", By("scale", scores, 1 / a.cap)), a.cap);
  scores = Emit(Substitute("mask $0 at %p$3 window $1 : $2, !ids", scores.name, a.window, scores.type, until),
                scores.type, scores.width);
  return read("attention_values", Unary("softmax", scores), queries.type);
}

void ModuleText::Return(const std::string& entry, const Term& result, std::string_view attributes) {
  entries_.push_back({entry, std::string(attributes), body_, result, inputs_, written_});
}

void ModuleText::Clear() {
  body_.clear();
  inputs_.clear();
  written_.clear();
}

std::string ModuleText::text() const {
  std::string text = Cat("!ids = tensor<?xi32>\n!wanted = tensor<?xi32, #gemcut.wanted>\n", declarations_);
  for (const Entry& entry : entries_) {
    const std::string logits = Cat("tensor<?x", entry.logits.width, "xf32, #gemcut.wanted>");
    std::string arguments = "%tokens: !ids, %p: !ids, %s: !ids, %wanted: !wanted";
    std::string inputs = R"("tokens", "positions", "sequences", "wanted")";
    for (const Term& input : entry.inputs) {
      arguments += Cat(", ", input.name, ": ", input.type);
      inputs += Cat(", \"", input.name.substr(1), "\"");
    }
    std::string results = "%logits", types = logits;
    std::vector<std::string> caches;
    for (const auto& [number, newest] : entry.written) {
      arguments += Cat(", %cache", number, ": ", cache_types_[number]);
      results += Cat(", ", newest);
      types += Cat(", ", cache_types_[number]);
      caches.push_back(Cat("\"cache", number, "\""));
    }
    text += Substitute(R"(func.func @"$0"($1) -> ($2) attributes {gemcut.inputs = [$3], gemcut.outputs = ["logits"], )"
                       "gemcut.caches = [$4]$5$6} {\n$7",
                       entry.name, arguments, types, inputs, absl::StrJoin(caches, ", "),
                       entry.attributes.empty() ? "" : ", ", entry.attributes, entry.body);
    text += Substitute("  %logits = gemcut.select_rows $0[%wanted] : $1, !wanted -> $2\n  return $3 : $4\n}\n",
                       entry.logits.name, entry.logits.type, logits, results, types);
  }
  return text;
}

WeightSource ModuleText::weights() const {
  return [this](std::string_view name, int64_t first, int64_t count, std::vector<std::byte>& /*buffer*/) {
    const StoredRows& stored = stored_.find(name)->second;
    return AsBytes(stored.bytes).subspan(first * stored.row_bytes, count * stored.row_bytes);
  };
}

}  // namespace gemcut
