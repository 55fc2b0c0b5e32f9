#include "ir/dialect/entry_points.h"

#include "ir/dialect/attributes.h"
#include "ir/dialect/values.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/Regex.h"

namespace gemcut::ir {
namespace {

using mlir::func::FuncOp;

// Empty unless the attribute is a list of strings.
std::vector<std::string> NameList(FuncOp entry, std::string_view attribute) {
  const auto list = entry->getAttrOfType<mlir::ArrayAttr>(attribute);
  if (!list || !llvm::all_of(list, llvm::IsaPred<mlir::StringAttr>)) return {};
  const auto names = list.getAsValueRange<mlir::StringAttr>();
  return {names.begin(), names.end()};
}

std::optional<EntryKind> DeclaredKind(FuncOp entry) {
  const auto name = entry->getAttrOfType<mlir::StringAttr>(kKindAttr);
  return name ? KindNamed(name.getValue()) : std::nullopt;
}

// A function has no location of its own in a dump, so its errors name it.
mlir::InFlightDiagnostic Fault(FuncOp entry) { return entry.emitError() << "@" << entry.getName() << " "; }

// Only the count of rows may be dynamic.
bool IsRowsOf(mlir::Type type, bool allows_integers) {
  const auto rows = mlir::dyn_cast<mlir::RankedTensorType>(type);
  return rows && rows.getNumDynamicDims() == 1 && rows.isDynamicDim(0) &&
         (rows.getElementType().isF32() || (allows_integers && rows.getElementType().isSignlessInteger(32)));
}

mlir::LogicalResult VerifyNames(FuncOp entry, llvm::ArrayRef<std::string> names) {
  const llvm::Regex identifier("^[A-Za-z_][A-Za-z0-9_.]*$");
  llvm::StringSet<> seen;
  for (const std::string& name : names) {
    if (!identifier.match(name)) return Fault(entry) << "declares \"" << name << "\", which is no identifier";
    if (!seen.insert(name).second) return Fault(entry) << "declares \"" << name << "\" twice";
  }
  return mlir::success();
}

mlir::LogicalResult VerifySignature(FuncOp entry, const Declaration& declared) {
  const auto& [kind, inputs, outputs, caches] = declared;
  const llvm::ArrayRef<mlir::Type> arguments = entry.getArgumentTypes(), results = entry.getResultTypes();
  if (arguments.size() != inputs.size() + caches.size() || results.size() != outputs.size() + caches.size()) {
    return Fault(entry) << "has " << arguments.size() << " arguments and " << results.size()
                        << " results, but declares " << inputs.size() << " inputs, " << outputs.size()
                        << " outputs and " << caches.size() << " caches";
  }
  if (outputs.empty()) return Fault(entry) << "declares no output";
  for (const auto& [name, type] : llvm::zip(inputs, arguments)) {
    if (!IsRowsOf(type, /*allows_integers=*/true)) {
      return Fault(entry) << "needs rows of i32 or f32 as its input " << name << ", but has " << type;
    }
  }
  for (const auto& [name, type] : llvm::zip(outputs, results)) {
    if (!IsRowsOf(type, /*allows_integers=*/false) || !IsWanted(type)) {
      return Fault(entry) << "needs wanted rows of f32 as its output " << name << ", but has " << type;
    }
  }
  const llvm::ArrayRef<mlir::Type> taken = arguments.take_back(caches.size());
  if (llvm::all_of(taken, llvm::IsaPred<CacheType>) && taken == results.take_back(caches.size()))
    return mlir::success();
  return Fault(entry) << "must end its arguments and its results with the same caches";
}

// The entry points before this one have been verified.
mlir::LogicalResult VerifySharedCaches(FuncOp entry, const Declaration& declared) {
  llvm::StringMap<mlir::Type> types;
  for (const auto& [name, type] :
       llvm::zip(declared.caches, entry.getArgumentTypes().drop_front(declared.inputs.size()))) {
    types[name] = type;
  }
  for (FuncOp other : EntryPoints(entry->getParentOfType<mlir::ModuleOp>())) {
    if (other == entry) break;
    const std::vector<std::string> names = NameList(other, kCachesAttr);
    for (const auto& [name, type] : llvm::zip(llvm::reverse(names), llvm::reverse(other.getArgumentTypes()))) {
      if (!types.contains(name) || types[name] == type) continue;
      return Fault(entry) << "takes " << name << " as " << types[name] << ", but @" << other.getName()
                          << " takes it as " << type;
    }
  }
  return mlir::success();
}

}  // namespace

std::vector<FuncOp> EntryPoints(mlir::ModuleOp module) {
  std::vector<FuncOp> entries;
  for (auto function : module.getOps<FuncOp>()) {
    if (function.isPublic()) entries.push_back(function);
  }
  return entries;
}

void Declare(FuncOp entry, const Declaration& declaration) {
  mlir::Builder builder(entry);
  const auto set_names = [&](std::string_view attribute, const std::vector<std::string>& names) {
    entry->setAttr(attribute, builder.getStrArrayAttr(llvm::to_vector_of<llvm::StringRef>(names)));
  };
  entry->setAttr(kKindAttr, builder.getStringAttr(KindName(declaration.kind)));
  set_names(kInputsAttr, declaration.inputs);
  set_names(kOutputsAttr, declaration.outputs);
  set_names(kCachesAttr, declaration.caches);
}

bool IsDeclared(FuncOp entry) { return entry->hasAttr(kOutputsAttr); }

Declaration DeclarationOf(FuncOp entry) {
  return {KindOf(entry), NameList(entry, kInputsAttr), NameList(entry, kOutputsAttr), NameList(entry, kCachesAttr)};
}

EntryKind KindOf(FuncOp entry) { return DeclaredKind(entry).value_or(EntryKind::Custom); }

mlir::LogicalResult VerifyDeclaration(mlir::Operation* op) {
  auto entry = mlir::dyn_cast<FuncOp>(op);
  if (!entry || !entry.isPublic()) return op->emitOpError("is no public function, so it cannot be an entry point");
  if (entry->hasAttr(kKindAttr) && !DeclaredKind(entry)) {
    return Fault(entry) << "needs \"prefill\", \"decode\", \"draft\", \"embed\", \"tower\" or \"custom\" as its "
                        << kKindAttr << ", but has " << entry->getAttr(kKindAttr);
  }
  if (!IsDeclared(entry)) return mlir::success();
  for (const std::string_view name : {kInputsAttr, kOutputsAttr, kCachesAttr}) {
    const auto list = entry->getAttrOfType<mlir::ArrayAttr>(name);
    if (!entry->hasAttr(name) || (list && NameList(entry, name).size() == list.size())) continue;
    return Fault(entry) << "needs a list of strings in brackets as its " << name << ", but has "
                        << entry->getAttr(name);
  }
  const Declaration declared = DeclarationOf(entry);
  const auto arguments = llvm::to_vector(llvm::concat<const std::string>(declared.inputs, declared.caches));
  return mlir::failure(VerifyNames(entry, arguments).failed() || VerifyNames(entry, declared.outputs).failed() ||
                       VerifySignature(entry, declared).failed() || VerifySharedCaches(entry, declared).failed());
}

mlir::Value FindInput(FuncOp entry, std::string_view name) {
  const std::vector<std::string> inputs = NameList(entry, kInputsAttr);
  const auto found = llvm::find(inputs, name);
  const size_t number = found - inputs.begin();
  return found == inputs.end() || number >= entry.getNumArguments() ? mlir::Value() : entry.getArgument(number);
}

llvm::ArrayRef<mlir::BlockArgument> CachesOf(FuncOp entry) {
  const llvm::ArrayRef<mlir::BlockArgument> arguments = entry.getArguments();
  return arguments.drop_until([](mlir::Value v) { return mlir::isa<CacheType>(v.getType()); });
}

std::vector<schema::InputT> DescribeInputs(FuncOp entry) {
  std::vector<schema::InputT> inputs;
  for (const auto& [name, type] : llvm::zip(NameList(entry, kInputsAttr), entry.getArgumentTypes())) {
    const auto rows = mlir::cast<mlir::RankedTensorType>(type);
    inputs.push_back({.name = name,
                      .type = rows.getElementType().isF32() ? schema::ElementType::F32 : schema::ElementType::I32,
                      .extent = IsWanted(type) ? schema::Extent::Wanted : schema::Extent::Rows,
                      .width = static_cast<uint32_t>(RowElements(type))});
  }
  return inputs;
}

CacheNumbers::CacheNumbers(mlir::ModuleOp module) {
  llvm::StringMap<uint32_t> by_name;
  for (const FuncOp entry : EntryPoints(module)) {
    for (const auto& [name, argument] : llvm::zip(NameList(entry, kCachesAttr), CachesOf(entry))) {
      const auto [known, is_new] = by_name.try_emplace(name, arguments_.size());
      if (is_new) arguments_.emplace_back();
      arguments_[known->second].push_back(argument);
      numbers_[argument] = known->second;
    }
  }
}

}  // namespace gemcut::ir
