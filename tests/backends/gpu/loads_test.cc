// Which thread loads which word of a matrix, found by running the integer arithmetic of its shader.
#include <set>

#include "backends/gpu/planes/layout.h"
#include "backends/gpu/simt/workgroup.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "runtime/artifact/artifact.h"
#include "tests/support/compiler/support.h"
#include "tools/driver/cases/module_text.h"
#include "tools/driver/compile_module.h"

namespace gemcut::gpu {
namespace {

constexpr int kSubgroupSize = 32;       // No driver in the tests has this.
using Number = std::optional<int64_t>;  // Unknown if it depends on what memory holds.

Number Calculate(llvm::StringRef op, int64_t a, int64_t b) {
  if (op == "addi") return a + b;
  if (op == "subi") return a - b;
  if (op == "muli") return a * b;
  if (op.starts_with("div") && b > 0) return a / b;
  if (op.starts_with("rem") && b > 0) return a % b;
  if (op == "shli") return a << b;
  if (op.starts_with("shr")) return a >> b;
  if (op == "andi") return a & b;
  if (op == "minsi") return std::min(a, b);
  if (op == "maxsi") return std::max(a, b);
  return std::nullopt;
}

// One thread, in a step of one row.
class Thread {
 public:
  Thread(int64_t descriptor, int64_t item, int64_t thread) : descriptor_(descriptor), item_(item), thread_(thread) {}

  std::vector<int64_t> words;  // The words that the thread loads from that descriptor's buffer.

  void Run(mlir::Block& block) {
    for (mlir::Operation& op : block) {
      if (auto loop = mlir::dyn_cast<mlir::scf::ForOp>(op)) {
        const int64_t end = Of(loop.getUpperBound()).value(), step = Of(loop.getStep()).value();
        for (int64_t i = Of(loop.getLowerBound()).value(); i < end; i += step) {
          known_[loop.getInductionVar()] = i;
          Run(*loop.getBody());
        }
      } else if (auto branch = mlir::dyn_cast<mlir::scf::IfOp>(op)) {
        if (Of(branch.getCondition()) != 0) Run(*branch.thenBlock());
        if (Of(branch.getCondition()).value_or(0) == 0 && branch.elseBlock() != nullptr) Run(*branch.elseBlock());
      } else if (op.getNumResults() == 1) {
        const Number result = Evaluate(&op);
        known_[op.getResult(0)] = result;
      }
    }
  }

 private:
  Number Of(mlir::Value value) const { return known_.lookup(value); }

  Number Load(mlir::memref::LoadOp load) {
    const unsigned argument = mlir::cast<mlir::BlockArgument>(load.getMemref()).getArgNumber();
    const Number index = Of(load.getIndices().front());
    if (argument == 0) return std::bit_cast<std::array<int32_t, sizeof(LaunchConstants) / 4>>(constants_).at(*index);
    auto function = load->getParentOfType<mlir::gpu::GPUFuncOp>();
    if (argument >= function.getNumArguments()) return std::nullopt;
    if (function.getArgAttrOfType<mlir::IntegerAttr>(argument, kBindingAttr).getInt() != descriptor_)
      return std::nullopt;
    const auto vector = mlir::dyn_cast<mlir::VectorType>(load.getType());
    const int64_t lanes = vector ? vector.getNumElements() : 1;
    for (int64_t lane = 0; lane < lanes; ++lane) words.push_back(index.value() * lanes + lane);
    return std::nullopt;
  }

  Number Evaluate(mlir::Operation* op) {
    const llvm::StringRef name = op->getName().stripDialect();
    if (auto load = mlir::dyn_cast<mlir::memref::LoadOp>(op)) return Load(load);
    if (auto id = mlir::dyn_cast<mlir::gpu::BlockIdOp>(op))
      return id.getDimension() == mlir::gpu::Dimension::y ? item_ : 0;
    if (name == "thread_id") return thread_;
    if (name == "subgroup_size") return kSubgroupSize;
    if (name == "subgroup_id") return thread_ / kSubgroupSize;
    if (name == "lane_id") return thread_ % kSubgroupSize;
    if (name == "constant") return mlir::getConstantIntValue(op->getResult(0));
    if (op->getNumOperands() == 0 || !Of(op->getOperand(0))) return std::nullopt;
    const int64_t a = *Of(op->getOperand(0));
    if (name == "index_cast") return a;
    if (name == "select") return Of(op->getOperand(a != 0 ? 1 : 2));
    if (op->getNumOperands() != 2 || !Of(op->getOperand(1))) return std::nullopt;
    const int64_t b = *Of(op->getOperand(1));
    auto compare = mlir::dyn_cast<mlir::arith::CmpIOp>(op);
    if (!compare) return Calculate(name, a, b);
    return mlir::arith::applyCmpPredicate(compare.getPredicate(), llvm::APInt(64, a, true), llvm::APInt(64, b, true));
  }

  LaunchConstants constants_ = {.rows = 1};
  int64_t descriptor_, item_, thread_;
  llvm::DenseMap<mlir::Value, Number> known_;
};

struct Loads {
  int count = 0;
  std::set<int64_t> workgroups;
};

// By word of the one weight that the launch reads.
std::map<int64_t, Loads> LoadsOf(const schema::Launch& launch, const schema::Dispatch& dispatch,
                                 const schema::Target& target, mlir::ModuleOp shaders) {
  const schema::Shader& shader = *target.shaders()->Get(launch.shader());
  int64_t descriptor = 0;
  while (dispatch.bindings()->Get(shader.bindings()->Get(descriptor)->index())->space() != schema::Space::Weight)
    ++descriptor;
  auto main =
      shaders.lookupSymbol<mlir::gpu::GPUModuleOp>(shader.name()->str()).lookupSymbol<mlir::gpu::GPUFuncOp>("main");
  std::map<int64_t, Loads> loads;
  for (int64_t item = 0; item < launch.grid()->items_per_block(); ++item) {
    for (int64_t number = 0; number < shader.threads(); ++number) {
      Thread thread(descriptor, item, number);
      thread.Run(main.front());
      for (const int64_t word : thread.words) {
        ++loads[word].count;
        loads[word].workgroups.insert(item);
      }
    }
  }
  return loads;
}

// Threads that share a word of scales load it in one instruction.
TEST(Loads, ADecodeLoadsEachCodeOnceAndEachScaleInOneWorkgroup) {
  constexpr int64_t kRows = 64, kColumns = 256;
  LoadDialects(*TestContext());
  for (const char* name : {"bf16", "q4_0", "q8_0", "q4_k", "q6_k"}) {
    ModuleText m;
    const Term x = m.Input(kColumns);
    m.Return("decode", m.Linear(x, m.Matrix(name, kRows, kColumns)), KindAttribute(EntryKind::Decode));
    const ScratchFolder folder;
    const ArtifactContents contents = SyntheticContents(name, m.weights());
    ASSERT_OK(CompileModule(*Parse(m.text()), contents,
                            {.targets = Must(cpu::FindTargets("native")),
                             .devices = {"vulkan"},
                             .output = folder.path() / "linear.gemcut",
                             .dump_folder = folder.path()}));
    Module shaders;
    for (const auto& file : std::filesystem::directory_iterator(folder.path())) {
      if (file.path().string().ends_with("shaders.mlir")) shaders = Parse(Must(ReadFile(file.path(), 1 << 30)));
    }
    const auto artifact = Must(Artifact::Open(folder.path() / "linear.gemcut"));
    const schema::Target& target = *artifact->manifest().targets()->Get(0);
    const schema::Dispatch& linear = **target.entry_points()->Get(0)->dispatches()->rbegin();

    const Encoding& encoding = *FindEncoding(name);
    const int64_t code_words = kPanelRows * kColumns * encoding.bits / 32;
    int variants = 0;
    for (const schema::Variant* variant : *target.kernels()->Get(linear.kernel())->variants()) {
      if (variant->max_rows() != 1) continue;
      ++variants;
      const std::map<int64_t, Loads> loads = LoadsOf(*variant->launches()->Get(0), linear, target, *shaders);
      EXPECT_EQ(4 * std::ssize(loads), kRows * encoding.RowBytes(kColumns)) << name;
      for (const auto& [word, of_word] : loads) {
        const bool is_code = word % PlaneLayout(encoding, kColumns).panel_words < code_words;
        ASSERT_EQ(is_code ? of_word.count : std::ssize(of_word.workgroups), 1) << name << ", word " << word;
      }
    }
    EXPECT_EQ(variants, encoding.has_blocks() ? 4 : 3)
        << name;  // Two schedules of the best tier, and one of each other.
  }
}

}  // namespace
}  // namespace gemcut::gpu
