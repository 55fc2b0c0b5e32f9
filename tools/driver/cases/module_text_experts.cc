// The part of ModuleText that writes routing and experts.
#include "absl/strings/substitute.h"
#include "tools/driver/cases/module_text.h"

namespace gemcut {
namespace {

using absl::Substitute;

std::string HeadsType(int64_t heads, int64_t width) { return Cat("tensor<?x", heads, "x", width, "xf32>"); }

}  // namespace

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
  const std::string type = Cat("tensor<?x", width, "xf32>");
  return Emit(Substitute("sum_heads $0 : $1 -> $2", x.name, x.type, type), type, width);
}

}  // namespace gemcut
