#include "backends/gpu/variants.h"

#include "backends/gpu/attention/kernels.h"
#include "backends/gpu/matmul/kernels.h"
#include "backends/gpu/probes.h"
#include "backends/gpu/rowwise/row_values.h"
#include "backends/gpu/rowwise/top_k_kernels.h"
#include "backends/gpu/simt/alignment.h"
#include "backends/kernel/listing.h"
#include "backends/kernel/probes.h"
#include "ir/dialect/parallelism.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"
#include "runtime/platform/interrupt.h"

namespace gemcut::gpu {
namespace {

constexpr int kMatvecRows = 4;
constexpr int kSmallWorkgroup = 128;
constexpr int64_t kAnyRows = 0;

// Each range of rows has schedules of its own.
struct RowRange {
  int64_t max;
  int64_t planned;  // The number of rows at which the schedule must fill a GPU.
};
constexpr RowRange kRowRanges[] = {{32, 32}, {64, 64}, {256, 128}, {kAnyRows, 512}};

struct Emitted {
  uint32_t shader;
  Launch launch;
  std::vector<ScratchSize> scratch;
  bool has_barrier;
};

// The launches of a variant. With one split, the merge is left out.
struct Launches {
  std::vector<Emitted> before;
  Emitted main;
  std::optional<Emitted> merge = {};
  int64_t splits = 1;
};

// Makes the variants of one kernel, the best first. The general tiers give their schedules the same names, so that
// autotuning takes its candidates only from a GPU's best tier.
class Variants {
 public:
  Variants(mlir::ModuleOp code, kernel::Headers& headers, const Tiers& tiers, Program& program, llvm::StringRef name,
           bool is_wanted)
      : code_(code),
        headers_(headers),
        tiers_(tiers),
        program_(program),
        kernel_(program.AddKernel(name)),
        is_wanted_(is_wanted) {}

  void AddFor(mlir::func::FuncOp graph) {
    graph_ = graph;
    mlir::Operation* first = &graph.front().front();
    if (!graph.getOps<ir::LinearOp>().empty()) return AddLinear();
    if (auto op = mlir::dyn_cast<ir::FlashAttentionOpInterface>(first)) return AddAttention(AttentionShape(op));
    const bool is_product = mlir::isa<ir::AttentionOpInterface>(first);
    const auto emit = is_product                     ? EmitUnfusedAttentionKernel
                      : IsMergeKernel(graph.front()) ? EmitMergeKernel
                                                     : EmitRowKernel;
    // A shader without barriers gains nothing from subgroups, so every tier shares the basic one.
    const Emitted basic = Emit("rows", tiers_.general.back(), emit);
    for (const Tier& tier : General(/*multiplies_integers=*/false)) {
      Add(kAnyRows, "rows", {.main = basic.has_barrier && !is_product ? Emit("rows", tier, emit) : basic});
    }
  }

  void AddForTopK(int64_t vocabulary) {
    for (const Tier& tier : General(/*multiplies_integers=*/false)) {
      const Emitted maxima = Emit("maxima", tier, [&](Frame& frame) { return EmitGroupMaxima(frame, vocabulary); });
      Add(kAnyRows, "list",
          {{maxima}, Emit("list", tier, [&](Frame& frame) { return EmitTopKList(frame, vocabulary); })});
    }
  }

  void AddForProbe(Launch (*emit)(Workgroup&), bool uses_matrices) {
    for (const Tier& tier : tiers_.matrices) {
      if (uses_matrices && !tier.Has(MatrixShape::OperandType::kInt8))
        Add(kAnyRows, "probe", {.main = Emit("probe", tier, emit)});
    }
    for (const Tier& tier : tiers_.general) Add(kAnyRows, "probe", {.main = Emit("probe", tier, emit)});
  }

 private:
  llvm::ArrayRef<Tier> General(bool multiplies_integers) const {
    return llvm::ArrayRef(tiers_.general).drop_while([&](const Tier& tier) {
      return tier.integer_dot && !multiplies_integers;
    });
  }

  // The tier for a variant's auxiliary launches, which need neither matrices nor dot products.
  const Tier& Plain(const Tier& tier) const {
    return tier.subgroups ? General(/*multiplies_integers=*/false).front() : tier;
  }

  Emitted Emit(std::string_view form, Capabilities tier, llvm::function_ref<Launch(Frame&)> emit, int threads = 0) {
    const std::string name = Cat(kernel_.name, "-", form, "-", tier.name);
    if (const auto known = emitted_.find(name); known != emitted_.end()) return known->second;
    if (threads != 0) tier.threads = threads;
    Frame frame(code_, name, tier, graph_);
    const Launch launch = emit(frame);
    Append(program_.target.shaders) = frame.Describe();
    headers_[name] = {graph_, Cat(form, " for ", tier.name, "; rows in a block: ", launch.rows_per_item,
                                  "; workgroups for each: ", launch.items, "; threads: ", tier.threads,
                                  "; bytes of shared memory: ", program_.target.shaders.back()->shared_bytes)};
    const auto shader = static_cast<uint32_t>(program_.target.shaders.size() - 1);
    return emitted_[name] = {shader, launch, frame.scratch(), frame.has_barrier()};
  }

  void AddLaunch(const Emitted& emitted, int64_t splits, bool is_split, schema::VariantT& variant) const {
    const Launch& launch = emitted.launch;
    const int64_t workgroups = is_split ? splits : 1;
    schema::LaunchT& described = Append(variant.launches);
    described.shader = emitted.shader;
    described.grid = std::make_unique<schema::Grid>(is_wanted_ ? schema::Extent::Wanted : schema::Extent::Rows,
                                                    launch.rows_per_item, launch.items * workgroups);
    described.takes_ranges = launch.takes_ranges;
    described.items_per_unit = launch.items_per_unit * workgroups;
    described.work = CeilDiv(launch.work, workgroups);
    described.work_per_key = CeilDiv(launch.work_per_key, workgroups);
    described.splits = splits;
  }

  // The main launch has every scratch buffer.
  schema::VariantT& Add(int64_t max_rows, const std::string& schedule, const Launches& launches) {
    schema::VariantT& variant = Append(kernel_.variants);
    variant.max_rows = max_rows;
    variant.schedule = schedule;
    for (const Emitted& before : launches.before) AddLaunch(before, launches.splits, /*is_split=*/false, variant);
    AddLaunch(launches.main, launches.splits, /*is_split=*/true, variant);
    if (launches.splits > 1) AddLaunch(launches.merge.value(), launches.splits, /*is_split=*/false, variant);
    const int64_t copies = launches.splits > 1 ? launches.splits : 0;
    for (const auto [number, size] : llvm::enumerate(launches.main.scratch)) {
      const bool is_shared = static_cast<Scratch>(number) == Scratch::kOperands;
      variant.scratch.emplace_back(size.rows_per_block, 4 * size.words_per_block * (is_shared ? 1 : copies));
    }
    return variant;
  }

  // Adds a variant with the fewest splits that fill a GPU. If it `explores`, it also adds one with more splits, for a
  // larger GPU, and one with none.
  void AddSplits(RowRange range, const std::string& schedule, Launches launches, int64_t max, bool explores) {
    const Launch& main = launches.main.launch;
    const int64_t workgroups = CeilDiv(range.planned, main.rows_per_item) * main.items;
    const auto to_reach = [&](int64_t wanted) { return std::min(max, CeilDiv(wanted, workgroups)); };
    const auto add = [&](int64_t splits, std::string_view suffix) {
      launches.splits = splits;
      Add(range.max, Cat(schedule, suffix), launches).batch_invariant = range.max == kFewRows;
    };
    const int64_t usual = to_reach(ir::kWorkgroupsToFillGpu), more = to_reach(3 * ir::kWorkgroupsToFillGpu);
    add(usual, "");
    if (explores && more > usual) add(more, ", more splits");
    if (explores && usual > 1) add(1, ", no split");
  }

  void AddAttention(const AttentionShape& shape) {
    const llvm::ArrayRef<Tier> general = General(/*multiplies_integers=*/false);
    for (const Tier& tier : general) {
      for (const auto [number, schedule] : llvm::enumerate(RowAttentionSchedules(shape, tier))) {
        if (number > 0 && !tier.subgroups) break;
        const std::string form = Cat("row", schedule.heads);
        AddSplits({kFewRows, kMatvecRows}, number == 0 ? "row" : form, EmitAttention(form, shape, schedule, tier),
                  MaxSplits(shape), /*explores=*/false);
      }
    }
    for (const RowRange range : kRowRanges) {
      for (const Tier& tier : llvm::concat<const Tier>(tiers_.matrices, general)) {
        const std::optional<AttentionSchedule> schedule = TileAttentionSchedule(shape, tier, range.planned);
        if (!schedule) continue;
        AddSplits(range, tier.matrices ? tier.name : "threads",
                  EmitAttention(Cat("tile", schedule->slots), shape, *schedule, tier), MaxSplits(shape),
                  /*explores=*/tier.subgroups);
      }
    }
  }

  Launches EmitAttention(const std::string& form, const AttentionShape& shape, const AttentionSchedule& schedule,
                         const Tier& tier) {
    const auto emit = tier.matrices ? EmitMatrixAttention : EmitThreadAttention;
    Launches launches = {.main =
                             Emit(form, tier, [&](Frame& frame) { return emit(frame, schedule); }, schedule.threads)};
    if (tier.matrices) {
      const auto queries = [&](Frame& frame) { return EmitQueryOperands(frame, schedule, tier.matrices->operands); };
      const std::string converts = Cat("queries", schedule.slots, "_f", tier.matrices->bits());
      launches.before.push_back(Emit(converts, Plain(tier), queries, kSmallWorkgroup));
    }
    if (MaxSplits(shape) > 1) launches.merge = Emit("merge", tiers_.general.back(), EmitSplitMerge);
    return launches;
  }

  void AddLinear() {
    const LinearShape linear(graph_, /*for_tiles=*/true);
    const llvm::ArrayRef<Tier> general = General(ir::IsQuantized(linear.input().getType()));
    for (const Tier& tier : general)
      AddMatvecs(LinearShape(graph_, /*for_tiles=*/false), tier, &tier == general.begin());
    for (const RowRange range : kRowRanges) {
      if (range.max != kAnyRows && range.max <= MaxMatvecRows(linear)) continue;
      // A tile of experts has only the rows that chose one. It has room for twice the mean, as a second pass would
      // unpack the weights again.
      const int64_t rows =
          linear.experts() == 0 ? range.planned : 2 * range.planned * linear.chosen() / linear.experts();
      for (const Tier& tier : llvm::concat<const Tier>(tiers_.matrices, general)) {
        const auto is_too_large = [&](TileSize size) {
          return size.rows > std::max<int64_t>(rows, tier.tiles.back().rows);
        };
        const auto sizes = llvm::ArrayRef(tier.tiles).drop_while(is_too_large).take_front(2);
        for (const TileSize& size : sizes) {
          const bool explores = &size == sizes.begin() && tier.subgroups && !tier.Has(MatrixShape::OperandType::kInt8);
          if (const auto schedule = MatmulScheduleFor(linear, tier, size))
            AddTile(range, linear, *schedule, tier, explores);
        }
      }
    }
  }

  // Up to this many rows, few of them choose the same expert, so a tile would be mostly empty.
  static int64_t MaxMatvecRows(const LinearShape& linear) {
    return std::max<int64_t>(kFewRows, 2 * linear.experts() / linear.chosen());
  }

  std::vector<Emitted> Prologue(const LinearShape& linear, const Tier& tier) {
    return linear.has_prologue() ? std::vector{Emit("rows", Plain(tier), EmitRowKernel)} : std::vector<Emitted>();
  }

  void AddMatvecs(const LinearShape& linear, const Tier& tier, bool explores) {
    // Without dot products, each row's bytes are unpacked into registers.
    const int rows_together = ir::IsQuantized(linear.input().getType()) && !tier.integer_dot ? 2 : kMatvecRows;
    for (const auto [number, schedule] : llvm::enumerate(MatvecSchedules(linear, tier))) {
      if (number > 0 && !explores) return;
      const std::string size = Cat(schedule.outputs, "by", schedule.threads);
      const std::string name = number == 0 ? "vector" : Cat("vector ", size);
      const auto emit = [&](std::string_view form, int rows, bool prepares_input) {
        return Emit(
            Cat(form, size), tier,
            [&](Frame& frame) { return EmitMatvecKernel(frame, schedule, rows, prepares_input); }, schedule.threads);
      };
      const Emitted one = emit("vector", 1, linear.has_prologue());
      Add(linear.experts() == 0 ? 1 : MaxMatvecRows(linear), name, {.main = one}).batch_invariant = true;
      if (linear.experts() == 0)
        Add(kFewRows, name, {Prologue(linear, tier), emit("vectors", rows_together, false)}).batch_invariant = true;
    }
  }

  void AddTile(RowRange range, const LinearShape& linear, const MatmulSchedule& schedule, const Tier& tier,
               bool explores) {
    const std::string size = Cat(schedule.rows, "x", schedule.outputs, "by", schedule.threads);
    const auto emit = [&](Frame& frame) { return EmitTileKernel(frame, schedule); };
    Launches launches = {Prologue(linear, tier), Emit(Cat("tile", size), tier, emit, schedule.threads)};
    if (tier.matrices && !tier.Has(MatrixShape::OperandType::kInt8)) {
      const auto factors = [&](Frame& frame) { return EmitRowOperands(frame, tier.matrices->operands); };
      launches.before.push_back(Emit(Cat("factors_f", tier.matrices->bits()), Plain(tier), factors));
    }
    const int64_t max = MaxSplits(linear, schedule);
    if (max > 1) launches.merge = Emit("merge", Plain(tier), EmitSplitSums, kSmallWorkgroup);
    AddSplits(range, tier.matrices ? Cat(tier.name, " ", size) : Cat("threads, ", schedule.rows, " rows"), launches,
              max, explores);
  }

  mlir::ModuleOp code_;
  kernel::Headers& headers_;
  const Tiers& tiers_;
  Program& program_;
  schema::KernelT& kernel_;
  bool is_wanted_;
  mlir::func::FuncOp graph_;
  std::map<std::string, Emitted> emitted_;
};

// Translates and stores `code`, which has a gpu.module for each of the target's shaders, in order.
absl::Status AddShaders(mlir::ModuleOp code, const kernel::Headers& headers, const Language& language, const Dump& dump,
                        Program& program) {
  mlir::PassManager manager(code.getContext());
  manager.addPass(mlir::createCSEPass());
  if (mlir::failed(manager.run(code))) return absl::InternalError("a generated shader is invalid; please report it");
  RETURN_IF_ERROR(dump("shaders.mlir", [&](llvm::raw_ostream& out) { kernel::PrintCode(code, headers, out); }));

  llvm::StringMap<uint64_t> offsets;  // Equal shaders are stored once.
  for (const auto& [kernel, shader] : llvm::zip_equal(*code.getBody(), program.target.shaders)) {
    RETURN_IF_ERROR(CheckInterrupt());
    if (shader->matrices != nullptr) RETURN_IF_ERROR(CheckMatrixAlignment(&kernel));
    ASSIGN_OR_RETURN(const Translation translation, language.translate(&kernel, *shader));
    const std::string& bytes = translation.code;
    const std::string file = Cat(language.folder, "/", shader->name, language.extension);
    RETURN_IF_ERROR(
        dump(file, [&](llvm::raw_ostream& out) { out << translation.listing(headers.at(shader->name).Text()); }));
    const auto [known, is_new] = offsets.try_emplace(bytes, program.shader_code.size());
    if (is_new) program.shader_code += bytes;
    shader->offset = known->second;
    shader->size = bytes.size();
  }
  return absl::OkStatus();
}

}  // namespace

Tier Tier::WithMatrices(MatrixShape shape, int subgroup_size, int threads, std::vector<TileSize> tiles) const {
  Tier tier = {*this, std::move(tiles)};
  tier.name = Cat(shape.bits() == 8 ? "int" : "f", shape.bits(), "_", shape.m, "x", shape.n, "x", shape.k, "_by",
                  subgroup_size);
  tier.threads = threads;
  tier.subgroup_size = subgroup_size;
  tier.matrices = shape;
  return tier;
}

absl::Status AddKernels(mlir::ModuleOp module, const Tiers& tiers, const Language& language, const Dump& dump,
                        Program& program) {
  LoadDialects(*module.getContext());
  const mlir::OwningOpRef<mlir::ModuleOp> code = mlir::ModuleOp::create(mlir::UnknownLoc::get(module.getContext()));
  kernel::Headers headers;
  for (auto function : module.getOps<mlir::func::FuncOp>()) {
    if (ir::IsOnGpu(function)) {
      Variants(*code, headers, tiers, program, function.getName(), ir::IsWanted(function.getResultTypes().front()))
          .AddFor(function);
    }
    const int64_t vocabulary = function.isPublic() ? TopKVocabulary(function) : 0;
    if (vocabulary == 0 || program.kernels.contains(TopKKernelName(vocabulary))) continue;
    Variants(*code, headers, tiers, program, TopKKernelName(vocabulary), /*is_wanted=*/true).AddForTopK(vocabulary);
  }
  return AddShaders(*code, headers, language, dump, program);
}

absl::Status AddProbes(mlir::MLIRContext& context, const Tiers& tiers, const Language& language, Program& program) {
  LoadDialects(context);
  const mlir::OwningOpRef<mlir::ModuleOp> code = mlir::ModuleOp::create(mlir::UnknownLoc::get(&context));
  kernel::Headers headers;
  for (const auto& [name, emit] : {std::pair(probes::kFill, &EmitFillProbe),
                                   {probes::kRead, EmitReadProbe},
                                   {probes::kFloats, EmitFloatProbe},
                                   {probes::kIntegers, EmitIntegerProbe},
                                   {probes::kMatrices, EmitMatrixProbe}}) {
    Variants(*code, headers, tiers, program, name, /*is_wanted=*/false).AddForProbe(emit, emit == EmitMatrixProbe);
  }
  return AddShaders(*code, headers, language, NoDump, program);
}

}  // namespace gemcut::gpu
