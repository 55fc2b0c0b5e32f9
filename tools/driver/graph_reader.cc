#include "tools/driver/graph_reader.h"

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "frontend/checkpoint/limits.h"
#include "ir/dialect/attributes.h"
#include "ir/dialect/names.h"
#include "ir/dialect/values.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/SourceMgr.h"
#include "mlir/AsmParser/AsmParser.h"
#include "mlir/AsmParser/AsmParserState.h"
#include "mlir/IR/Verifier.h"
#include "passes/profiles/profile.h"
#include "runtime/platform/file.h"
#include "runtime/platform/saved_text.h"
#include "tools/driver/graph_layers.h"
#include "tools/driver/graph_text.h"
#include "tools/driver/stages_done.h"

namespace gemcut {
namespace {

constexpr size_t kMostDumpBytes = size_t{256} << 20;
constexpr int kMostDumpLines = 1 << 20;
constexpr int kMostNesting = 64;

// MLIR's parser recurses once for each bracket.
absl::Status CheckExtent(std::string_view text, const std::string& name) {
  int number = 0, depth = 0;
  for (const llvm::StringRef line : llvm::split(text, '\n')) {
    if (++number > kMostDumpLines)
      return Invalid("line ", number, " of ", name, " is past the limit of a graph's length; remove some of its ops");
    bool is_quoted = false;
    for (size_t i = 0; i < line.size() && (is_quoted || !line.substr(i).starts_with("//")); ++i) {
      if (line[i] == '"') is_quoted = !is_quoted;
      if (is_quoted ? line[i] == '\\' : line.substr(i).starts_with("->"))
        ++i;
      else if (!is_quoted)
        depth += int{llvm::StringRef("([{<").contains(line[i])} - int{llvm::StringRef(")]}>").contains(line[i])};
      if (depth > kMostNesting) {
        return Invalid("at line ", number, " of ", name, ", brackets are nested more than ", kMostNesting,
                       " deep; close those that are open");
      }
    }
  }
  return absl::OkStatus();
}

// The names of each op's results, as the text spells them.
using Spellings = llvm::DenseMap<mlir::Operation*, ir::Names>;

absl::StatusOr<ParsedGraph> ParseAndVerify(std::string_view text, const std::string& name, mlir::MLIRContext& context,
                                           Spellings& spellings) {
  std::string fault;
  const mlir::ScopedDiagnosticHandler handler(&context, [&](mlir::Diagnostic& diagnostic) {
    const auto place = diagnostic.getLocation()->findInstanceOf<mlir::FileLineColLoc>();
    if (fault.empty()) fault = Cat(place ? Cat(", at line ", place.getLine()) : "", ": ", diagnostic.str());
  });
  const auto failure = [&] {
    if (fault.find("UnregisteredDialects") != std::string::npos || fault.find("Dialect `") != std::string::npos) {
      return Invalid(name, " is no valid graph", fault.substr(0, fault.find(':')),
                     ": it has an op of another dialect; use gemcut's ops, and name a dump from before the kernels");
    }
    return Invalid(name, " is no valid graph", fault, "; correct it there");
  };
  llvm::SourceMgr source;
  source.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBufferCopy(text, name), {});
  mlir::Block block;
  mlir::AsmParserState state;
  const mlir::ParserConfig config(&context, /*verifyAfterParse=*/false);
  if (mlir::failed(mlir::parseAsmSourceFile(source, &block, config, &state))) return failure();
  if (!llvm::hasSingleElement(block) || !mlir::isa<mlir::ModuleOp>(block.front()))
    return Invalid(name, " does not hold one module; name a graph that --dump-ir or --compile-to wrote");
  auto module = mlir::cast<mlir::ModuleOp>(block.front());
  module->remove();
  ParsedGraph graph = {name, module, llvm::DenseMap<mlir::Operation*, unsigned>()};

  // While it is verified, each op is located at its line.
  std::vector<std::pair<mlir::Operation*, mlir::Location>> locations;
  for (const mlir::AsmParserState::OperationDefinition& written : state.getOpDefs()) {
    mlir::Operation* op = written.op;
    graph.lines[op] = source.FindLineNumber(written.loc.Start);
    for (const auto& group : written.resultGroups)
      spellings[op].emplace_back(group.definition.loc.Start.getPointer() + 1, group.definition.loc.End.getPointer());
    const bool has_name = static_cast<bool>(op->getLoc()->findInstanceOf<mlir::NameLoc>());
    locations.emplace_back(op, has_name ? op->getLoc() : mlir::UnknownLoc::get(&context));
    op->setLoc(mlir::FileLineColLoc::get(&context, name, graph.lines[op], 0));
  }
  if (mlir::failed(mlir::verify(module))) return failure();
  for (const auto& [op, location] : locations) op->setLoc(location);
  return graph;
}

// Gives a value that was added or renamed the name that it has in the text. If two values have one name, the printer
// numbers the second; that counts as the same name unless it `is_exact`.
void TakeNames(const Spellings& spellings, bool is_exact) {
  for (const auto& [op, spelled] : spellings) {
    auto function = op->getParentOfType<mlir::func::FuncOp>();
    if (!function || function.isPrivate() || mlir::isa<ir::DispatchOp, ir::FusedOp>(op)) continue;
    ir::Names names = ir::ResultNames(op);
    if (names.size() != spelled.size()) continue;
    const ir::Names before = names;
    for (auto [name, own] : llvm::zip(names, spelled)) {
      const bool may_be_numbered = !is_exact || op->getParentOp() != function;
      if (llvm::isDigit(own.front())) {
        if (name.empty()) name = "value" + own;
      } else if (!may_be_numbered || llvm::StringRef(own).rtrim("0123456789") != name + "_") {
        name = own;
      }
    }
    if (names != before) op->setLoc(ir::Named(op->getLoc(), names));
  }
}

bool IsOneOf(mlir::Attribute value, llvm::ArrayRef<std::string_view> choices) {
  const auto text = mlir::dyn_cast<mlir::StringAttr>(value);
  return text && llvm::is_contained(choices, std::string_view(text.getValue()));
}

// Whether the compiler reads an attribute of this name and value on such an op.
bool IsRead(mlir::Operation* op, std::string_view name, mlir::Attribute value, mlir::ModuleOp module) {
  if (op == module) {
    if (name == ir::kEditedAttr) return true;
    if (name == ir::kGpuAttr) return mlir::isa<mlir::DictionaryAttr>(value);
    return mlir::isa<mlir::StringAttr>(value) &&
           llvm::is_contained({ir::kFingerprintAttr, ir::kProfileAttr, ir::kStageAttr, ir::kTargetAttr,
                               ir::kQuantizeAttr, ir::kCalibrationAttr},
                              name);
  }
  if (name == ir::kOnGpuAttr) return module->hasAttr(ir::kGpuAttr) && HasRun(module, "place-ops");
  if (!mlir::isa<mlir::func::FuncOp>(op)) return name == ir::kLayerAttr && mlir::isa<mlir::IntegerAttr>(value);
  if (name == ir::kActivationsAttr) return IsOneOf(value, {"int8", "f32"});
  if (const auto list = mlir::dyn_cast<mlir::ArrayAttr>(value); list && name == ir::kFusionsAttr)
    return llvm::all_of(list, [](mlir::Attribute fusion) { return IsOneOf(fusion, passes::kFusions); });
  return llvm::is_contained({ir::kKindAttr, ir::kInputsAttr, ir::kOutputsAttr, ir::kCachesAttr}, name);
}

bool IsTooLarge(mlir::Type type) {
  if (const auto cache = mlir::dyn_cast<ir::CacheType>(type))
    return cache.getHeads() > kMaxHeads || cache.getHeadDim() > kMaxHeadDim || cache.getWindow() > kMaxContext;
  const auto tensor = mlir::dyn_cast<mlir::RankedTensorType>(type);
  if (!tensor) return false;
  double elements = 1;
  for (const int64_t size : tensor.getShape()) elements *= static_cast<double>(std::max<int64_t>(size, 1));
  return elements > kMaxVocabulary;
}

absl::Status CheckOp(const ParsedGraph& graph, mlir::Operation* op) {
  for (const mlir::NamedAttribute attribute : op->getDiscardableAttrs()) {
    if (IsRead(op, attribute.getName().getValue(), attribute.getValue(), *graph.module)) continue;
    return graph.ErrorAt(op, "the attribute ", attribute.getName().str(),
                         " means nothing there, or not with that value; correct or remove it, as docs/ir.md describes");
  }
  auto function = mlir::dyn_cast<mlir::func::FuncOp>(op);
  if (function && function.empty()) return graph.ErrorAt(op, "a function has no body; give it one, or remove it");
  if (llvm::none_of(function ? mlir::TypeRange(function.getArgumentTypes()) : mlir::TypeRange(op->getResults()),
                    IsTooLarge))
    return absl::OkStatus();
  return graph.ErrorAt(op, "a value is too large; give a row at most ", kMaxVocabulary,
                       " elements, and a cache at most ", kMaxHeads, " heads of ", kMaxHeadDim);
}

// Empty if there is none, as after gemcut-opt.
Stamp StampIn(std::string_view text) {
  const size_t at = text.rfind(kStampMark);
  if (at == std::string_view::npos) return {};
  std::vector<std::string> words =
      absl::StrSplit(std::string(text.substr(at + kStampMark.size())), absl::ByAnyChar(" \n"), absl::SkipEmpty());
  words.resize(5);
  return {words[0], words[1], words[2], words[3], words[4]};
}

}  // namespace

absl::StatusOr<ParsedGraph> ParseGraph(std::string_view text, const std::string& name, mlir::MLIRContext& context) {
  if (text.starts_with(kNarrowedMark)) return Invalid(name, " has only some layers; dump it again without --layers");
  RETURN_IF_ERROR(CheckExtent(text, name));
  Spellings spellings;
  ASSIGN_OR_RETURN(ParsedGraph graph, ParseAndVerify(text, name, context, spellings));
  mlir::ModuleOp module = *graph.module;
  absl::Status status;
  module->walk<mlir::WalkOrder::PreOrder>([&](mlir::Operation* op) { status.Update(CheckOp(graph, op)); });
  RETURN_IF_ERROR(status);

  TakeNames(spellings, /*is_exact=*/false);
  const Stamp then = StampIn(text), now = StampOf(module);
  if (now.graph == then.graph) return graph;
  if (now.stage == then.stage && now.choices != then.choices) {
    return Invalid(name, " has a changed gemcut.profile, or a changed choice that the passes up to ", now.stage,
                   " have already acted on: gemcut.quantize, gemcut.gpu, gemcut.fusions or gemcut.activations; "
                   "give --profile or --device, or make that edit in an earlier dump");
  }
  if (!then.prefill.empty() && (now.prefill == then.prefill) != (now.decode == then.decode))
    graph.edited_alone = now.prefill == then.prefill ? "decode" : "prefill";
  TakeNames(spellings, /*is_exact=*/true);
  EraseUnused(module);
  module->setAttr(ir::kEditedAttr, mlir::UnitAttr::get(&context));
  return graph;
}

absl::StatusOr<ParsedGraph> ReadGraph(const std::filesystem::path& path, mlir::MLIRContext& context) {
  ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path, kMostDumpBytes));
  ASSIGN_OR_RETURN(const std::string text, DecodeText(bytes, path.string(), LineEnds::kLineFeed));
  return ParseGraph(text, path.string(), context);
}

}  // namespace gemcut
