#include "tools/driver/graph_text.h"

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "ir/dialect/values.h"
#include "llvm/ADT/StringSet.h"
#include "mlir/IR/AsmState.h"
#include "mlir/Parser/Parser.h"
#include "runtime/platform/saved_text.h"

namespace gemcut {
namespace {

constexpr std::string_view kNarrowed = "// Only layers ";
constexpr size_t kMostDumpBytes = size_t{256} << 20;

mlir::OpPrintingFlags DumpFlags() { return mlir::OpPrintingFlags().enableDebugInfo().useLocalScope().assumeVerified(); }

// MLIR numbers a function's arguments, and lets no other dialect name them.
std::string WithArgumentNames(mlir::func::FuncOp entry, const std::string& text) {
  std::vector<std::pair<std::string, std::string>> names;
  for (const mlir::BlockArgument argument : entry.getArguments()) {
    const std::string name = ir::NameOf(argument);
    if (!name.empty()) names.emplace_back(Cat("%arg", argument.getArgNumber()), "%" + name);
  }
  return absl::StrReplaceAll(text, names);  // The longest match wins.
}

std::string WholeText(mlir::ModuleOp module) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  module.print(stream, DumpFlags());
  for (mlir::func::FuncOp entry : ir::EntryPoints(module)) {
    const size_t first = text.find(Cat("\n  func.func @", entry.getName().str(), "("));
    if (first == std::string::npos) continue;
    const size_t size = text.find("\n  }", first) - first;
    text.replace(first, size, WithArgumentNames(entry, text.substr(first, size)));
  }
  return text + "\n";
}

// The op's lines, each indented once more.
std::string Indented(mlir::Operation& op, mlir::AsmState& state) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  op.print(stream, state);
  return Cat("  ", absl::StrReplaceAll(text, {{"\n", "\n  "}}), "\n");
}

std::string NarrowedText(mlir::ModuleOp module, const std::set<int64_t>& layers) {
  mlir::AsmState state(module, DumpFlags());
  llvm::StringSet<> used;
  std::string entries;
  for (mlir::func::FuncOp entry : ir::EntryPoints(module)) {
    std::string body;
    for (mlir::Operation& op : entry.front()) {
      if (llvm::none_of(ir::LayersOf(&op), [&](int64_t layer) { return layers.contains(layer); })) continue;
      op.getAttrDictionary().walk([&](mlir::FlatSymbolRefAttr symbol) { used.insert(symbol.getValue()); });
      body += Indented(op, state);
    }
    entries += Cat("func.func @", entry.getName().str(), " {\n", WithArgumentNames(entry, body), "}\n");
  }
  std::string weights, kernels;
  for (mlir::Operation& op : *module.getBody()) {
    if (!used.contains(mlir::SymbolTable::getSymbolName(&op).getValue())) continue;
    llvm::raw_string_ostream stream(mlir::isa<ir::WeightOp>(op) ? weights : kernels);
    op.print(stream, state);
    stream << "\n";
  }
  return Cat(kNarrowed, absl::StrJoin(layers, ", "), "\n", weights, entries, kernels);
}

}  // namespace

std::string GraphText(mlir::ModuleOp module, const std::set<int64_t>& layers) {
  return layers.empty() ? WholeText(module) : NarrowedText(module, layers);
}

absl::StatusOr<mlir::OwningOpRef<mlir::ModuleOp>> ParseGraph(const std::filesystem::path& path,
                                                             mlir::MLIRContext& context) {
  ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path, kMostDumpBytes));
  ASSIGN_OR_RETURN(const std::string text, DecodeText(bytes, path.string(), LineEnds::kLineFeed));
  if (text.starts_with(kNarrowed)) return Invalid(path, " has only some layers; dump it again without --layers");
  std::string fault;
  const mlir::ScopedDiagnosticHandler handler(&context, [&](mlir::Diagnostic& diagnostic) {
    if (!fault.empty()) return;
    const auto place = diagnostic.getLocation()->findInstanceOf<mlir::FileLineColLoc>();
    const std::string where = place ? Cat("line ", place.getLine()) : ir::NameOf(diagnostic.getLocation());
    fault = Cat(where.empty() ? "" : ", at ", where, ": ", diagnostic.str());
  });
  auto module = mlir::parseSourceString<mlir::ModuleOp>(text, &context, path.string());
  if (module) return module;
  return Invalid(path, " is no valid graph", fault, "; correct it, or name a dump from before the kernels");
}

}  // namespace gemcut
