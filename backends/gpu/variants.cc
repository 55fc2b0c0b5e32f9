#include "backends/gpu/variants.h"

#include "backends/gpu/kernels.h"
#include "backends/gpu/leader_kernels.h"
#include "backends/gpu/probes.h"
#include "backends/gpu/tile_products.h"
#include "backends/probes.h"

namespace gemcut::gpu {
namespace {

constexpr int kVectorRows = 4;
constexpr int kAnyRows = 0;

struct Emitted {
  uint32_t shader;
  Launch launch;
  bool has_barrier;
  std::string tier;
};

// Makes the variants of one kernel, the best first.
class Variants {
 public:
  Variants(mlir::ModuleOp code, const Tiers& tiers, Program& program, llvm::StringRef name, bool is_wanted)
      : code_(code), tiers_(tiers), program_(program), kernel_(program.AddKernel(name)), is_wanted_(is_wanted) {}

  void AddFor(mlir::func::FuncOp graph) {
    graph_ = graph;
    mlir::Operation* first = &graph.front().front();
    if (const auto linears = graph.getOps<ir::LinearOp>(); !linears.empty()) return AddLinear(*linears.begin());
    if (mlir::isa<ir::AttentionOp, ir::AttentionPartsOp>(first)) return AddAttention();
    const bool is_product = mlir::isa<ir::AttentionScoresOp, ir::AttentionValuesOp>(first);
    const auto emit = is_product ? EmitUnfusedAttentionKernel : EmitRowKernel;
    // If its threads never meet, there is nothing that a better GPU would do better.
    const Emitted basic = Emit("rows", tiers_.general.back(), emit);
    for (const Abilities& tier : llvm::drop_end(tiers_.general)) {
      if (basic.has_barrier && !is_product) Add(kAnyRows, {Emit("rows", tier, emit)});
    }
    Add(kAnyRows, {basic});
  }

  void AddForLeaders(int64_t vocabulary) {
    for (const Abilities& tier : tiers_.general) {
      Add(kAnyRows, {Emit("maxima", tier, [&](Frame& frame) { return EmitGroupMaxima(frame, vocabulary); }),
                     Emit("list", tier, [&](Frame& frame) { return EmitLeaderList(frame, vocabulary); })});
    }
  }

  void AddForProbe(Launch (*emit)(Workgroup&), bool uses_matrices) {
    for (const Abilities& tier : tiers_.matrices) {
      if (uses_matrices) Add(kAnyRows, {Emit("probe", tier, emit)});
    }
    for (const Abilities& tier : tiers_.general) Add(kAnyRows, {Emit("probe", tier, emit)});
  }

 private:
  Emitted Emit(std::string_view form, const Abilities& tier, llvm::function_ref<Launch(Frame&)> emit) {
    const std::string name = Cat(kernel_.name, "-", form, "-", tier.name);
    if (const auto known = emitted_.find(name); known != emitted_.end()) return known->second;
    Frame frame(code_, name, tier, graph_);
    const Launch launch = emit(frame);
    Append(program_.target.shaders) = frame.Describe();
    return emitted_[name] = {static_cast<uint32_t>(program_.target.shaders.size() - 1), launch, frame.has_barrier(),
                             tier.name};
  }

  void Add(int64_t max_rows, llvm::ArrayRef<Emitted> shaders) {
    schema::VariantT& variant = Append(kernel_.variants);
    variant.max_rows = max_rows;
    variant.schedule = shaders.back().tier;
    variant.batch_invariant = max_rows != kAnyRows;
    for (const auto& [shader, launch, has_barrier, tier] : shaders) {
      schema::LaunchT& described = Append(variant.launches);
      described.shader = shader;
      described.grid = std::make_unique<schema::Grid>(is_wanted_ ? schema::Extent::Wanted : schema::Extent::Rows,
                                                      launch.rows_per_item, launch.items);
      described.takes_ranges = launch.takes_ranges;
      described.items_per_unit = launch.items_per_unit;
      described.work = launch.work;
      described.work_per_key = launch.work_per_key;
    }
  }

  void AddAttention() {
    for (const Abilities& tier : tiers_.general) {
      Add(kFewRows, {Emit("row", tier, [](Frame& frame) { return EmitAttentionKernel(frame, /*many_rows=*/false); })});
    }
    const auto tile = [](Frame& frame) { return EmitAttentionKernel(frame, /*many_rows=*/true); };
    for (const Abilities& tier : tiers_.matrices) {
      if (AttentionSuitsMatrices(&graph_.front().front(), tier)) Add(kAnyRows, {Emit("tile", tier, tile)});
    }
    for (const Abilities& tier : tiers_.general) Add(kAnyRows, {Emit("tile", tier, tile)});
  }

  void AddLinear(ir::LinearOp linear) {
    const bool has_prologue = linear->getPrevNode() != nullptr;
    const auto add_after_prologue = [&](int64_t max_rows, const Abilities& tier, const Emitted& product) {
      has_prologue ? Add(max_rows, {Emit("rows", tier, EmitRowKernel), product}) : Add(max_rows, {product});
    };
    for (const Abilities& tier : tiers_.general) {
      const Emitted one = Emit("vector", tier, [&](Frame& frame) { return EmitVectorKernel(frame, 1, has_prologue); });
      if (linear.getChoices()) {
        // Until then, few rows choose the same expert.
        const int64_t experts = mlir::cast<ir::MatrixType>(linear.getWeights().front().getType()).getExperts();
        Add(std::max<int64_t>(kFewRows, 2 * experts / ir::LastAxis(linear.getChoices().getType())), {one});
        continue;
      }
      Add(1, {one});
      add_after_prologue(kFewRows, tier, Emit("vectors", tier, [](Frame& frame) {
                           return EmitVectorKernel(frame, kVectorRows, false);
                         }));
    }
    for (const Abilities& tier : tiers_.matrices) {
      if (MatrixProduct::Suits(linear, tier))
        add_after_prologue(kAnyRows, tiers_.general.front(), Emit("tile", tier, EmitTileKernel));
    }
    for (const Abilities& tier : tiers_.general) add_after_prologue(kAnyRows, tier, Emit("tile", tier, EmitTileKernel));
  }

  mlir::ModuleOp code_;
  const Tiers& tiers_;
  Program& program_;
  schema::KernelT& kernel_;
  bool is_wanted_;
  mlir::func::FuncOp graph_;
  std::map<std::string, Emitted> emitted_;
};

}  // namespace

mlir::OwningOpRef<mlir::ModuleOp> AddKernels(mlir::ModuleOp module, const Tiers& tiers, Program& program) {
  LoadDialects(*module.getContext());
  mlir::OwningOpRef<mlir::ModuleOp> code = mlir::ModuleOp::create(mlir::UnknownLoc::get(module.getContext()));
  for (auto function : module.getOps<mlir::func::FuncOp>()) {
    if (ir::IsOnGpu(function)) {
      Variants(*code, tiers, program, function.getName(), ir::IsWanted(function.getResultTypes().front()))
          .AddFor(function);
    }
    const int64_t vocabulary = function.isPublic() ? LeadersVocabulary(function) : 0;
    if (vocabulary == 0 || program.kernels.contains(LeadersKernelName(vocabulary))) continue;
    Variants(*code, tiers, program, LeadersKernelName(vocabulary), /*is_wanted=*/true).AddForLeaders(vocabulary);
  }
  return code;
}

mlir::OwningOpRef<mlir::ModuleOp> AddProbes(mlir::MLIRContext& context, const Tiers& tiers, Program& program) {
  LoadDialects(context);
  mlir::OwningOpRef<mlir::ModuleOp> code = mlir::ModuleOp::create(mlir::UnknownLoc::get(&context));
  for (const auto& [name, emit] : {std::pair(probes::kFill, &EmitFillProbe),
                                   {probes::kRead, EmitReadProbe},
                                   {probes::kFloats, EmitFloatProbe},
                                   {probes::kIntegers, EmitIntegerProbe},
                                   {probes::kMatrices, EmitMatrixProbe}}) {
    Variants(*code, tiers, program, name, /*is_wanted=*/false).AddForProbe(emit, emit == EmitMatrixProbe);
  }
  return code;
}

}  // namespace gemcut::gpu
