#include "backends/gpu/simt/workgroup.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "runtime/platform/arithmetic.h"
#include "runtime/platform/status.h"

namespace gemcut::gpu {
namespace {

namespace ops = mlir::gpu;
using kernel::Builder;
using kernel::Create;
using kernel::Int;
using kernel::Named;

// The fields of LaunchConstants.
constexpr std::array kConstantNames = {
    "rows", "keys", "pages_per_sequence", "first_block", "first_item", "first_unit", "end_unit", "top_k", "splits"};
static_assert(kConstantNames.size() * 4 == sizeof(LaunchConstants));

Val FromIndex(mlir::Value index) { return Val(Create<mlir::arith::IndexCastOp>(Int(32), index)); }

mlir::MemRefType ArrayType(int64_t count, mlir::Type element, ops::AddressSpace space) {
  return mlir::MemRefType::get({count}, element, mlir::AffineMap(),
                               ops::AddressSpaceAttr::get(element.getContext(), space));
}

mlir::Type ElementOf(mlir::Value array) { return mlir::cast<mlir::MemRefType>(array.getType()).getElementType(); }

int LanesOf(mlir::Type type) {
  const auto vector = mlir::dyn_cast<mlir::VectorType>(type);
  return vector ? static_cast<int>(vector.getNumElements()) : 1;
}

mlir::Operation* AddModule(mlir::ModuleOp code, const std::string& name) {
  auto builder = mlir::OpBuilder::atBlockEnd(code.getBody());
  return ops::GPUModuleOp::create(builder, code.getLoc(), name);
}

// The function's first argument is the push constants.
mlir::Operation* AddFunction(mlir::Operation* module, int threads) {
  auto builder = mlir::OpBuilder::atBlockEnd(&module->getRegion(0).front());
  const mlir::Type constants = mlir::MemRefType::get({sizeof(LaunchConstants) / 4}, builder.getI32Type());
  auto function = ops::GPUFuncOp::create(builder, module->getLoc(), "main", builder.getFunctionType({constants}, {}));
  function->setAttr(ops::GPUDialect::getKernelFuncAttrName(), builder.getUnitAttr());
  function.setKnownBlockSizeAttr(builder.getDenseI32ArrayAttr({threads, 1, 1}));
  return function;
}

}  // namespace

void LoadDialects(mlir::MLIRContext& context) {
  kernel::LoadDialects(context);
  context.loadDialect<ops::GPUDialect, mlir::memref::MemRefDialect>();
}

mlir::Value ToIndex(Val index) {
  return Create<mlir::arith::IndexCastOp>(Builder().getIndexType(), I32(index).value());
}

Val NativeExp(Val x) { return Val(Create<mlir::math::ExpOp>(x.value())); }

mlir::Value Memory::View(int lanes, bool writes) const {
  return shared_ ? shared_ : workgroup_->BufferView(binding_, lanes, writes);
}

Vals Memory::Words(int count, Val index) const {
  const mlir::Value array = View(count, /*writes=*/false);
  const int lanes = LanesOf(ElementOf(array));
  GEMCUT_CHECK(count % lanes == 0);
  Vals words;
  for (int i = 0; i < count / lanes; ++i) {
    const Val at = count == lanes ? index : index * (count / lanes) + i;
    const Val loaded(Create<mlir::memref::LoadOp>(array, mlir::ValueRange(ToIndex(at))));
    for (int lane = 0; lane < lanes; ++lane) words.push_back(lanes == 1 ? loaded : Lane(loaded, lane));
  }
  return words;
}

Vals Memory::Floats(int count, Val index) const {
  Vals values = Words(count, index);
  for (Val& value : values) value = AsFloat(value);
  return values;
}

void Memory::Store(Val index, const Vals& values) const {
  const auto count = static_cast<int>(values.size());
  const mlir::Value array = View(count, /*writes=*/true);
  const mlir::Type element = ElementOf(array);
  const int lanes = LanesOf(element);
  GEMCUT_CHECK(count % lanes == 0);
  const auto words = llvm::map_to_vector(values, [](Val x) { return AsBits(x).value(); });
  for (int i = 0; i < count / lanes; ++i) {
    const mlir::ValueRange part = mlir::ValueRange(words).slice(i * lanes, lanes);
    const mlir::Value stored = lanes == 1 ? part.front() : Create<mlir::vector::FromElementsOp>(element, part);
    const Val at = count == lanes ? index : index * (count / lanes) + i;
    Create<mlir::memref::StoreOp>(stored, array, mlir::ValueRange(ToIndex(at)));
  }
}

Val Memory::AtomicAdd(Val index, Val amount) const {
  return Val(Create<mlir::memref::AtomicRMWOp>(mlir::arith::AtomicRMWKind::addi, I32(amount).value(),
                                               View(1, /*writes=*/true), mlir::ValueRange(ToIndex(index))));
}

Workgroup::Workgroup(mlir::ModuleOp code, const std::string& name, Capabilities capabilities)
    : capabilities_(std::move(capabilities)),
      module_(AddModule(code, name)),
      function_(AddFunction(module_, capabilities_.threads)),
      scope_(&function_->getRegion(0).front()) {
  Named("constants", Val(function_->getRegion(0).getArgument(0)));
  block_ =
      Named("block", FromIndex(Create<ops::BlockIdOp>(ops::Dimension::x)) + Constant(&LaunchConstants::first_block));
  item_ = Named("item", FromIndex(Create<ops::BlockIdOp>(ops::Dimension::y)) + Constant(&LaunchConstants::first_item));
  if (!capabilities_.subgroups) {
    thread_ = Named("thread", FromIndex(Create<ops::ThreadIdOp>(ops::Dimension::x)));
    return;
  }
  const mlir::IntegerAttr no_bound;
  subgroup_size_ = capabilities_.subgroup_size != 0 ? I32(capabilities_.subgroup_size)
                                                    : FromIndex(Create<ops::SubgroupSizeOp>(no_bound));
  subgroup_ = Named("subgroup", FromIndex(Create<ops::SubgroupIdOp>(no_bound)));
  const Val first = subgroup_ * subgroup_size_;
  thread_ = Named("thread", first + FromIndex(Create<ops::LaneIdOp>(no_bound)));
}

Workgroup::~Workgroup() { Create<ops::ReturnOp>(); }

Val Workgroup::Constant(int32_t LaunchConstants::* field) const {
  const LaunchConstants constants;
  const int64_t word =
      (reinterpret_cast<const char*>(&(constants.*field)) - reinterpret_cast<const char*>(&constants)) / 4;
  const mlir::Value constants_array = function_->getRegion(0).getArgument(0);
  return Named(kConstantNames[word],
               Val(Create<mlir::memref::LoadOp>(constants_array, mlir::ValueRange(ToIndex(word)))));
}

Memory Workgroup::Buffer(int binding) {
  Memory memory;
  memory.workgroup_ = this;
  memory.binding_ = binding;
  return memory;
}

mlir::Value Workgroup::BufferView(int binding, int lanes, bool writes) {
  const int64_t descriptor =
      llvm::find_if(bindings_, [&](const auto& known) { return known.index() == binding; }) - bindings_.begin();
  if (descriptor == std::ssize(bindings_)) bindings_.emplace_back();
  bindings_[descriptor] = {static_cast<uint16_t>(binding), writes || bindings_[descriptor].written()};
  mlir::Value& view = views_[{binding, lanes}];
  if (view) return view;

  auto function = mlir::cast<ops::GPUFuncOp>(function_);
  const unsigned last = function.getNumArguments();
  const auto type = ArrayType(mlir::ShapedType::kDynamic, Int(32, lanes == 1 ? 0 : lanes), ops::AddressSpace::Global);
  const auto attributes = Builder().getDictionaryAttr({{kBindingAttr, Builder().getI32IntegerAttr(descriptor)}});
  GEMCUT_CHECK(mlir::succeeded(function.insertArgument(last, type, attributes, function.getLoc())));
  view = function.getArgument(last);
  return Named(binding < std::ssize(binding_names_) ? binding_names_[binding] : "buffer", Val(view)).value();
}

// Drivers lay the arrays end to end, and matrices need them to start at multiples of 16 bytes.
Memory Workgroup::Shared(const std::string& name, int64_t count, int lanes) {
  const int64_t words = RoundUp(count * lanes, 4);
  const mlir::MemRefType type = ArrayType(words / lanes, Int(32, lanes == 1 ? 0 : lanes), ops::AddressSpace::Workgroup);
  mlir::Value& array = shared_[name];
  if (!array) {
    array = mlir::cast<ops::GPUFuncOp>(function_).addWorkgroupAttribution(type, function_->getLoc());
    shared_bytes_ += 4 * words;
    Named(Cat("shared_", name.substr(0, name.find(' '))), Val(array));
  }
  GEMCUT_CHECK(array.getType() == type);
  Memory memory;
  memory.shared_ = array;
  return memory;
}

Memory Workgroup::NewShared(std::string_view name, int64_t count, int lanes) {
  return Shared(Cat(name, " ", shared_.size()), count, lanes);
}

void Workgroup::Barrier() {
  has_barrier_ = true;
  Create<ops::BarrierOp>();
}

Val Workgroup::Shuffle(Val x, int distance) {
  return Val(Create<ops::ShuffleOp>(x.value(), I32(distance).value(), subgroup_size_.value(), ops::ShuffleMode::XOR)
                 .getShuffleResult());
}

Val Workgroup::CallBuiltIn(std::string_view name, kernel::Type result, const Vals& arguments) {
  const auto values = llvm::map_to_vector(arguments, [](Val x) { return x.value(); });
  auto declared = mlir::cast_or_null<mlir::func::FuncOp>(mlir::SymbolTable::lookupSymbolIn(module_, name));
  if (!declared) {
    mlir::OpBuilder before(function_);
    declared = mlir::func::FuncOp::create(before, module_->getLoc(), name,
                                          before.getFunctionType(mlir::ValueRange(values).getTypes(), result));
    declared.setPrivate();
  }
  return Val(Create<mlir::func::CallOp>(declared, mlir::ValueRange(values)).getResult(0));
}

Vals Workgroup::UnpackHalves(Val word) {
  const Val pair = CallBuiltIn(kUnpackHalves, kernel::F32(2), {word});
  return {Lane(pair, 0), Lane(pair, 1)};
}

Val Workgroup::PackHalves(Val low, Val high) { return CallBuiltIn(kPackHalves, Int(32), {low, high}); }

Val Workgroup::Dot4(Val a, Val b) {
  if (capabilities_.integer_dot) {
    has_dot_ = true;
    return CallBuiltIn(kDot4, Int(32), {a, b});
  }
  Val sum = ShiftRightSigned(a, 24) * ShiftRightSigned(b, 24);
  for (int shift = 8; shift < 32; shift += 8) {
    sum = sum + ShiftRightSigned(a << shift, 24) * ShiftRightSigned(b << shift, 24);
  }
  return sum;
}

schema::ShaderT Workgroup::Describe() const {
  schema::ShaderT shader;
  shader.name = mlir::SymbolTable::getSymbolName(module_).str();
  shader.bindings = bindings_;
  shader.threads = capabilities_.threads;
  shader.shared_bytes = shared_bytes_;
  shader.subgroups = capabilities_.subgroups;
  shader.subgroup_size = capabilities_.subgroup_size;
  shader.integer_dot = has_dot_;
  if (const auto& shape = capabilities_.matrices) {
    shader.matrices = std::make_unique<schema::MatrixShape>(shape->m, shape->n, shape->k, shape->bits() == 8);
  }
  return shader;
}

}  // namespace gemcut::gpu
