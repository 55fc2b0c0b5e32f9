#include "tools/driver/graph_text.h"

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "ir/dialect/names.h"
#include "ir/dialect/values.h"
#include "llvm/ADT/StringExtras.h"
#include "mlir/Support/DebugStringHelper.h"
#include "runtime/artifact/format.h"
#include "tools/driver/graph_layers.h"
#include "tools/driver/stages_done.h"

namespace gemcut {
namespace {

constexpr size_t kMostColumns = 160;

using Replacements = std::vector<std::pair<std::string, std::string>>;

std::string HexChecksum(std::string_view text) { return absl::StrFormat("%016x", Checksum(AsBytes(text))); }

// MLIR numbers a function's arguments, and lets no other dialect name them. Their locations are not printed.
std::string PrintWithArgumentNames(mlir::ModuleOp original) {
  const mlir::OwningOpRef<mlir::ModuleOp> module = original.clone();
  std::map<std::string, Replacements> by_entry;
  for (auto function : module.get().getOps<mlir::func::FuncOp>()) {
    for (mlir::BlockArgument argument : function.getArguments()) {
      const std::string name = ir::IsDeclared(function) ? ir::NameOf(argument) : ir::NameOf(argument.getLoc());
      if (function.isPublic() && !name.empty())
        by_entry[function.getName().str()].emplace_back(Cat("%arg", argument.getArgNumber()), "%" + name);
      argument.setLoc(mlir::UnknownLoc::get(original.getContext()));
    }
  }
  std::string text;
  llvm::raw_string_ostream stream(text);
  module.get().print(stream, mlir::OpPrintingFlags().enableDebugInfo().useLocalScope().assumeVerified());
  for (const auto& [entry, names] : by_entry) {
    const size_t first = text.find(Cat("\n  func.func @", entry, "("));
    if (first == std::string::npos) continue;
    const size_t size = text.find("\n  }", first) - first;
    text.replace(first, size, absl::StrReplaceAll(text.substr(first, size), names));  // The longest match wins.
  }
  return text;
}

// By alias, such as !x640 for rows, !v640 for a vector and !w2048x640_q4_0 for a matrix.
std::map<std::string, std::string> TypeAliases(mlir::ModuleOp module) {
  llvm::SetVector<mlir::Type> types;
  module.walk([&](mlir::Operation* op) {
    types.insert_range(op->getResultTypes());
    if (auto weight = mlir::dyn_cast<ir::WeightOp>(op)) types.insert(weight.getType());
    if (auto function = mlir::dyn_cast<mlir::func::FuncOp>(op)) types.insert_range(function.getArgumentTypes());
  });
  static const Replacements shortenings = {{"!gemcut.matrix<", "w"},
                                           {"!gemcut.cache<", "cache"},
                                           {"tensor<?xi32", "index"},
                                           {"tensor<?x", "x"},
                                           {"tensor<", "v"},
                                           {"x?", "xkeys"},
                                           {"xf32", ""},
                                           {"xf16", "_f16"},
                                           {"xf8E4M3FN", "_fp8"},
                                           {"xi32", "_i32"},
                                           {"xi8", "_i8"},
                                           {"x!gemcut.", "_"},
                                           {", #gemcut.", "_"},
                                           {", window ", "_window"},
                                           {", ", "_"},
                                           {">", ""}};
  std::map<std::string, std::string> aliases;
  for (const mlir::Type type : types) {
    const std::string text = mlir::debugString(type), alias = absl::StrReplaceAll(text, shortenings);
    if (alias != text && llvm::all_of(alias, [](char c) { return llvm::isAlnum(c) || c == '_'; }))
      aliases.try_emplace("!" + alias, text);
  }
  return aliases;
}

// Where to end the first part of a line that is too long, or 0 if it cannot be broken. That is before its types or
// attributes if those fit, and otherwise after a comma.
size_t BreakIn(std::string_view line) {
  size_t before_part = 0, after_comma = 0;
  bool is_quoted = false;
  for (size_t i = line.find_first_not_of(' '); i < line.size(); ++i) {
    if (i >= kMostColumns && before_part + after_comma != 0) break;
    const std::string_view rest = line.substr(i);
    if (rest.starts_with('"')) is_quoted = !is_quoted;
    if (is_quoted) continue;
    if (rest.starts_with(" : ") || rest.starts_with(" -> ") || rest.starts_with(" attributes ")) before_part = i;
    if (rest.starts_with(", ")) after_comma = i + 1;
  }
  return before_part != 0 ? before_part : after_comma;
}

void AppendWrapped(std::string line, std::string& text) {
  const std::string indent(line.find_first_not_of(' ') + 4, ' ');
  for (size_t end = 0; line.size() > kMostColumns && (end = BreakIn(line)) != 0;) {
    text.append(line, 0, end).push_back('\n');
    line.replace(0, end + 1, indent);
  }
  text.append(line).push_back('\n');
}

// An alias comes from the location's own text, so that it is the same in the dump of every stage.
class LocationAliases {
 public:
  std::string Of(const std::string& location) {
    const std::string checksum = HexChecksum(location);
    for (size_t digits = 5;; ++digits) {
      const auto [known, is_new] = locations_.try_emplace("#l" + checksum.substr(0, digits), location);
      if (is_new) AppendWrapped(Cat(known->first, " = ", location), definitions_);
      if (known->second == location || digits == checksum.size()) return known->first;
    }
  }

  const std::string& definitions() const { return definitions_; }

 private:
  std::map<std::string, std::string> locations_;
  std::string definitions_;
};

std::string ReadableText(mlir::ModuleOp module) {
  std::string text;
  Replacements replacements = {{" loc(unknown)", ""}, {" : i64}", "}"}, {" : i64, ", ", "}};
  for (const auto& [alias, type] : TypeAliases(module)) {
    text += Cat(alias, " = ", type, "\n");
    replacements.emplace_back(type, alias);
  }
  text += "\n";
  LocationAliases locations;
  const std::string body = absl::StrReplaceAll(PrintWithArgumentNames(module), replacements);
  for (const llvm::StringRef line : llvm::split(llvm::StringRef(body).rtrim(), '\n')) {
    const size_t at = line.ends_with(")") ? line.find(" loc(") : llvm::StringRef::npos;
    const std::string location =
        at == llvm::StringRef::npos ? "" : Cat(" loc(", locations.Of(line.substr(at + 1).str()), ")");
    AppendWrapped(line.substr(0, at).str() + location, text);
  }
  return Cat(text,
             "\n// Each location has a module of the checkpoint, and a name, for every value that its op computes.\n",
             locations.definitions());
}

Stamp StampOf(mlir::ModuleOp module, const std::string& text) {
  const auto of_entry = [&](const char* name) {
    const size_t first = std::min(text.find(Cat("\n  func.func @", name, "(")), text.size());
    return HexChecksum(std::string_view(text).substr(first, text.find("\n  }", first) - first));
  };
  return {StageOf(module), HexChecksum(text), HexChecksum(SettledChoices(module)), of_entry("prefill"),
          of_entry("decode")};
}

}  // namespace

Stamp StampOf(mlir::ModuleOp module) { return StampOf(module, ReadableText(module)); }

std::string GraphText(mlir::ModuleOp module, const std::set<int64_t>& layers) {
  if (!layers.empty())
    return Cat(kNarrowedMark, absl::StrJoin(layers, ", "), "\n", ReadableText(*OnlyLayers(module, layers)));
  const std::string text = ReadableText(module);
  const Stamp stamp = StampOf(module, text);
  return Cat(text, "\n", kStampMark, stamp.stage, " ", stamp.graph, " ", stamp.choices, " ", stamp.prefill, " ",
             stamp.decode, "\n");
}

}  // namespace gemcut
