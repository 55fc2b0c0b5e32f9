#include "tools/quantize/sites.h"

#include "backends/weights/weights.h"
#include "ir/dialect/attributes.h"
#include "tools/quantize/maths/rotation.h"

namespace gemcut::quantize {
namespace {

static_assert(kBlock == ir::kQ8BlockSize);

// The matrix that a linear or a gather reads. No pass has merged linears yet.
mlir::OpOperand* MatrixOperand(mlir::Operation* op) {
  if (auto gather = mlir::dyn_cast<ir::GatherOp>(op)) return &gather.getTableMutable();
  auto linear = mlir::dyn_cast<ir::LinearOp>(op);
  return linear && !ir::IsAdapter(op) ? &linear.getWeightsMutable()[0] : nullptr;
}

// A norm's kernel has the whole row at hand. A linear's epilogue does not, and would have to give up the rounding.
bool FollowsNorm(mlir::Value x) {
  mlir::Operation* op = x.getDefiningOp();
  if (op == nullptr) return false;
  return mlir::isa<ir::MeanOp>(op) || (op->hasTrait<ir::Pointwise>() && llvm::any_of(op->getOperands(), FollowsNorm));
}

// One int8 scale for a rotated row errs about a twentieth as much as weights of this many bits do.
constexpr int kMostBitsForOneScale = 5;

class Rewriter {
 public:
  Rewriter(mlir::ModuleOp module, const Choices& choices) : module_(module), choices_(choices) {
    for (const Site& site : FindSites(module)) {
      for (const Matrix& matrix : site.matrices) {
        scales_names_[matrix.name] = site.scales_name();
        const auto choice = choices.find(matrix.name);
        if (matrix.layer && choice != choices.end() && choice->second->bits <= kMostBitsForOneScale)
          coarse_sites_.insert(site.scales_name());
      }
    }
  }

  void Rewrite(mlir::Operation* op) {
    mlir::OpOperand* operand = MatrixOperand(op);
    const auto choice = operand == nullptr ? choices_.end() : choices_.find(MatrixName(operand->get()));
    if (choice == choices_.end() || !scales_names_.contains(choice->first)) return;
    const mlir::Value exact = operand->get();
    const auto type = mlir::cast<ir::MatrixType>(exact.getType()).withEncoding(choice->second->name);
    mlir::OpBuilder builder(op);
    operand->set(
        Load(builder, op, Cat(choice->first, kRounded), type, type, ir::NamedAfter(op->getLoc(), exact, {kRounded})));
    EraseIfUnused(exact);

    const std::string& scales = scales_names_.at(choice->first);
    if (auto linear = mlir::dyn_cast<ir::LinearOp>(op)) {
      mlir::Value& rotated = rotated_[{linear.getInput(), builder.getStringAttr(scales)}];
      if (!rotated) {
        rotated = Transform(builder, op, Scale(builder, op, linear.getInput(), scales));
        rotated.getDefiningOp<ir::HadamardOp>().setOneScale(coarse_sites_.contains(scales) &&
                                                            FollowsNorm(linear.getInput()));
      }
      linear.getInputMutable().assign(rotated);
      return;
    }
    // The table's true rows keep the name that the gather had.
    mlir::Value rows = op->getResult(0);
    const mlir::Location location = op->getLoc();
    op->setLoc(ir::NamedAfter(location, rows, {".rotated"}));
    builder.setInsertionPointAfter(op);
    const mlir::Value transformed = Transform(builder, op, rows);
    const mlir::Value restored = Scale(builder, op, transformed, scales);
    restored.getDefiningOp()->setLoc(location);
    rows.replaceAllUsesExcept(restored, transformed.getDefiningOp());
  }

  void EraseUnusedDeclarations() {
    llvm::DenseSet<llvm::StringRef> loaded;
    module_.walk([&](ir::LoadOp load) { loaded.insert(load.getWeight()); });
    for (auto weight : llvm::to_vector(module_.getOps<ir::WeightOp>())) {
      if (!loaded.contains(weight.getSymName())) weight.erase();
    }
  }

 private:
  static void EraseIfUnused(mlir::Value weight) {
    if (!weight.use_empty()) return;
    const llvm::SmallVector<mlir::Value> sources = weight.getDefiningOp()->getOperands();
    weight.getDefiningOp()->erase();
    for (const mlir::Value source : sources) EraseIfUnused(source);
  }

  static mlir::Value Beside(mlir::Operation* reader, mlir::Operation* made) {
    ir::CopyPlacement(reader, made);
    return made->getResult(0);
  }

  mlir::Value Load(mlir::OpBuilder& builder, mlir::Operation* reader, const std::string& name, ir::MatrixType stored,
                   mlir::Type type, mlir::Location location) {
    if (declared_.insert(name).second) {
      mlir::OpBuilder declarations(ir::EntryPoints(module_).front());
      ir::WeightOp::create(declarations, builder.getUnknownLoc(), name, kCalibrated, stored);
    }
    return Beside(reader, ir::LoadOp::create(builder, location, type, name));
  }

  mlir::Value Scale(mlir::OpBuilder& builder, mlir::Operation* reader, mlir::Value x, const std::string& name) {
    const int64_t width = ir::LastAxis(x.getType());
    const auto stored = ir::MatrixType::get(builder.getContext(), 0, 1, width, "f32", ir::Layout::kStored);
    const mlir::Value scales =
        Load(builder, reader, name, stored, mlir::RankedTensorType::get({width}, builder.getF32Type()),
             ir::NamedAfter(reader->getLoc(), x, {".scales"}));
    return Beside(reader, ir::MulOp::create(builder, ir::NamedAfter(reader->getLoc(), x, {".scaled"}), x, scales));
  }

  static mlir::Value Transform(mlir::OpBuilder& builder, mlir::Operation* reader, mlir::Value x) {
    return Beside(reader, ir::HadamardOp::create(builder, ir::NamedAfter(reader->getLoc(), x, {".hadamard"}), x));
  }

  mlir::ModuleOp module_;
  const Choices& choices_;
  std::map<std::string, std::string> scales_names_;  // By matrix.
  std::set<std::string> coarse_sites_;               // By the name of their scales.
  std::set<std::string> declared_;
  llvm::DenseMap<std::pair<mlir::Value, mlir::Attribute>, mlir::Value> rotated_;  // By input and scales.
};

}  // namespace

mlir::func::FuncOp PromptEntry(mlir::ModuleOp module) {
  const auto entries = ir::EntryPoints(module);
  return *llvm::find_if(entries, [](mlir::func::FuncOp entry) { return TakesPrompts(ir::KindOf(entry)); });
}

std::string MatrixName(mlir::Value matrix) {
  if (auto pack = matrix.getDefiningOp<ir::PackOp>()) matrix = pack.getInput();
  auto slice = matrix.getDefiningOp<ir::SliceOp>();
  return slice ? Cat(SourceNameOf(matrix), kSliceMark, slice.getFirst()) : SourceNameOf(matrix);
}

std::vector<Site> FindSites(mlir::ModuleOp module) {
  mlir::func::FuncOp entry = PromptEntry(module);
  std::vector<Site> sites;
  llvm::DenseMap<mlir::Value, size_t> by_input;
  std::map<std::string, size_t> tables;  // The site of each.
  for (mlir::Operation& op : entry.front()) {
    const mlir::OpOperand* operand = MatrixOperand(&op);
    if (operand == nullptr) continue;
    Matrix matrix = {MatrixName(operand->get()), mlir::cast<mlir::TypedValue<ir::MatrixType>>(operand->get()),
                     ir::LayerOf(&op)};
    if (matrix.type().getEncoding().quantized() || matrix.type().getColumns() % kBlock != 0) continue;
    auto linear = mlir::dyn_cast<ir::LinearOp>(op);
    if (!linear) {
      matrix.is_gathered = true;
      const bool is_by_token = ir::GathersTokens(mlir::cast<ir::GatherOp>(op));
      if (is_by_token && tables.try_emplace(matrix.name, sites.size()).second) sites.push_back({{matrix}});
    } else if (const auto table = tables.find(matrix.name); table != tables.end()) {
      sites[table->second].matrices.front().is_multiplied = true;
    } else if (!ir::IsRouter(&op)) {
      matrix.is_multiplied = true;
      const auto [site, is_new] = by_input.try_emplace(linear.getInput(), sites.size());
      if (is_new)
        sites.push_back(
            {.has_input_for_each_expert = linear.getChoices() && linear.getInput().getType().getRank() == 3});
      sites[site->second].matrices.push_back(matrix);
    }
  }
  return sites;
}

void UseRoundedWeights(mlir::ModuleOp module, const Choices& choices) {
  if (choices.empty()) return;
  Rewriter rewriter(module, choices);
  for (mlir::func::FuncOp entry : ir::EntryPoints(module)) {
    llvm::SmallVector<mlir::Operation*> readers(llvm::make_pointer_range(entry.front()));
    llvm::erase_if(readers, [](mlir::Operation* op) { return MatrixOperand(op) == nullptr; });
    for (mlir::Operation* op : readers) rewriter.Rewrite(op);
  }
  rewriter.EraseUnusedDeclarations();
}

void SetMix(mlir::ModuleOp module, std::string_view mix) {
  module->setAttr(ir::kQuantizeAttr, mlir::StringAttr::get(module.getContext(), mix));
}

bool IsCalibrated(ir::WeightOp weight) { return weight.getSource() == llvm::StringRef(kCalibrated); }

std::vector<ir::WeightOp> CalibratedWeights(mlir::ModuleOp module) {
  std::vector<ir::WeightOp> weights;
  for (auto weight : module.getOps<ir::WeightOp>()) {
    if (IsCalibrated(weight)) weights.push_back(weight);
  }
  return weights;
}

Choices ChoicesIn(mlir::ModuleOp module) {
  Choices choices;
  for (ir::WeightOp weight : CalibratedWeights(module)) {
    llvm::StringRef name = weight.getSymName();
    if (name.consume_back(kRounded)) choices[name.str()] = &weight.getType().getEncoding();
  }
  return choices;
}

}  // namespace gemcut::quantize
