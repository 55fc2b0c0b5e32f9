#include "backends/kernel/expression.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

namespace gemcut::kernel {
namespace {

namespace arith = mlir::arith;
using mlir::getElementTypeOrSelf;

thread_local mlir::OpBuilder* builder = nullptr;
thread_local mlir::Block* scope = nullptr;  // The builder's own block has no parent while a loop is being built.

template <typename Op, typename... Arguments>
Val Emit(const Arguments&... arguments) {
  return Val(Create<Op>(arguments...)->getResult(0));
}

Type WithLanes(Type element, int lanes) { return lanes == 0 ? element : mlir::VectorType::get({lanes}, element); }
bool IsFloat(Type type) { return mlir::isa<mlir::FloatType>(getElementTypeOrSelf(type)); }
unsigned Bits(Type type) { return getElementTypeOrSelf(type).getIntOrFloatBitWidth(); }

// The attribute of a value that was made from a C++ number, or null.
mlir::Attribute AsNumber(Val x) {
  auto constant = x.value().getDefiningOp<arith::ConstantOp>();
  return constant && (x.type().isInteger(64) || x.type().isF64()) ? constant.getValue() : nullptr;
}

Val Constant(Type type, mlir::Attribute number) {
  const Type element = getElementTypeOrSelf(type);
  const auto integer = mlir::dyn_cast<mlir::IntegerAttr>(number);
  mlir::TypedAttr value;
  if (IsFloat(type)) {
    value = builder->getFloatAttr(element, integer ? static_cast<double>(integer.getInt())
                                                   : mlir::cast<mlir::FloatAttr>(number).getValueAsDouble());
  } else {
    value = builder->getIntegerAttr(element, integer.getValue().trunc(Bits(type)));
  }
  if (const auto vector = mlir::dyn_cast<mlir::VectorType>(type)) value = mlir::DenseElementsAttr::get(vector, value);
  return Emit<arith::ConstantOp>(value);
}

void MakeAlike(Val& a, Val& b) {
  const Type type = AsNumber(a) || (a.lanes() == 0 && !AsNumber(b)) ? b.type() : a.type();
  a = Broadcast(type, a);
  b = Broadcast(type, b);
}

template <typename IntegerOp, typename FloatOp = IntegerOp>
Val Binary(Val a, Val b) {
  MakeAlike(a, b);
  if (AsNumber(a) && AsNumber(b) && !IsFloat(a.type())) {  // So that the result is a number too.
    return Val(builder->createOrFold<IntegerOp>(builder->getUnknownLoc(), a.value(), b.value()));
  }
  return IsFloat(a.type()) ? Emit<FloatOp>(a.value(), b.value()) : Emit<IntegerOp>(a.value(), b.value());
}

Val Compare(Val a, Val b, arith::CmpIPredicate integers, arith::CmpFPredicate floats) {
  MakeAlike(a, b);
  return IsFloat(a.type()) ? Emit<arith::CmpFOp>(floats, a.value(), b.value())
                           : Emit<arith::CmpIOp>(integers, a.value(), b.value());
}

llvm::SmallVector<mlir::Value> Unwrap(const Vals& values) {
  return llvm::map_to_vector(values, [](Val x) { return x.value(); });
}

Vals Wrap(mlir::ValueRange values) { return {values.begin(), values.end()}; }

}  // namespace

EmitInto::EmitInto(mlir::Block* block)
    : builder_(mlir::OpBuilder::atBlockEnd(block)),
      outer_(std::exchange(builder, &builder_)),
      outer_scope_(std::exchange(scope, block)) {}

EmitInto::~EmitInto() {
  builder = outer_;
  scope = outer_scope_;
}

mlir::OpBuilder& Builder() { return *builder; }

void LoadDialects(mlir::MLIRContext& context) {
  context.loadDialect<arith::ArithDialect, mlir::func::FuncDialect, mlir::LLVM::LLVMDialect, mlir::math::MathDialect,
                      mlir::scf::SCFDialect, mlir::vector::VectorDialect>();
}

Type Int(int bits, int lanes) { return WithLanes(builder->getIntegerType(bits), lanes); }
Type F16(int lanes) { return WithLanes(builder->getF16Type(), lanes); }
Type F32(int lanes) { return WithLanes(builder->getF32Type(), lanes); }
Type F64(int lanes) { return WithLanes(builder->getF64Type(), lanes); }
Type Pointer() { return builder->getType<mlir::LLVM::LLVMPointerType>(); }

Val::Val(int64_t number) : Val(Emit<arith::ConstantOp>(builder->getI64IntegerAttr(number))) {}
Val::Val(double number) : Val(Emit<arith::ConstantOp>(builder->getF64FloatAttr(number))) {}

int Val::lanes() const {
  const auto vector = mlir::dyn_cast<mlir::VectorType>(type());
  return vector ? static_cast<int>(vector.getNumElements()) : 0;
}

Val Named(std::string_view name, Val x) {
  if (!name.empty() && !x.value().getDefiningOp<arith::ConstantOp>())
    x.value().setLoc(mlir::NameLoc::get(builder->getStringAttr(name)));
  return x;
}

Val Broadcast(Type type, Val scalar) {
  if (scalar.type() == type) return scalar;
  if (const mlir::Attribute number = AsNumber(scalar)) return Constant(type, number);
  return Emit<mlir::vector::BroadcastOp>(type, scalar.value());
}

Val operator+(Val a, Val b) {
  if (a.type() != Pointer()) return Binary<arith::AddIOp, arith::AddFOp>(a, b);
  return Emit<mlir::LLVM::GEPOp>(Pointer(), Int(8), a.value(), mlir::ValueRange(b.value()));
}

Val operator-(Val a, Val b) { return Binary<arith::SubIOp, arith::SubFOp>(a, b); }
Val operator*(Val a, Val b) { return Binary<arith::MulIOp, arith::MulFOp>(a, b); }
Val operator/(Val a, Val b) { return Binary<arith::DivUIOp, arith::DivFOp>(a, b); }
Val operator%(Val a, Val b) { return Binary<arith::RemUIOp>(a, b); }
Val operator&(Val a, Val b) { return Binary<arith::AndIOp>(a, b); }
Val operator|(Val a, Val b) { return Binary<arith::OrIOp>(a, b); }
Val operator^(Val a, Val b) { return Binary<arith::XOrIOp>(a, b); }
Val operator<<(Val a, Val b) { return Binary<arith::ShLIOp>(a, b); }
Val operator>>(Val a, Val b) { return Binary<arith::ShRUIOp>(a, b); }
Val ShiftRightSigned(Val a, Val b) { return Binary<arith::ShRSIOp>(a, b); }

Val operator<(Val a, Val b) { return Compare(a, b, arith::CmpIPredicate::slt, arith::CmpFPredicate::OLT); }
Val operator<=(Val a, Val b) { return Compare(a, b, arith::CmpIPredicate::sle, arith::CmpFPredicate::OLE); }
Val operator>(Val a, Val b) { return b < a; }
Val operator>=(Val a, Val b) { return b <= a; }
Val Equal(Val a, Val b) { return Compare(a, b, arith::CmpIPredicate::eq, arith::CmpFPredicate::OEQ); }

Val Select(Val condition, Val if_true, Val if_false) {
  MakeAlike(if_true, if_false);
  return Emit<arith::SelectOp>(condition.value(), if_true.value(), if_false.value());
}

Val Min(Val a, Val b) { return Select(b < a, b, a); }
Val Max(Val a, Val b) { return Select(b > a, b, a); }
Val Sqrt(Val x) { return Emit<mlir::math::SqrtOp>(x.value()); }

Val FusedMultiplyAdd(Val a, Val b, Val c) {
  MakeAlike(a, b);
  return Emit<mlir::math::FmaOp>(a.value(), b.value(), Broadcast(a.type(), c).value());
}

Val Convert(Type type, Val x) {
  if (type == x.type()) return x;
  const bool widens = Bits(type) > Bits(x.type());
  if (!IsFloat(type) && IsFloat(x.type())) return Emit<arith::FPToSIOp>(type, x.value());
  if (!IsFloat(type)) return widens ? Emit<arith::ExtSIOp>(type, x.value()) : Emit<arith::TruncIOp>(type, x.value());
  if (!IsFloat(x.type())) return Emit<arith::SIToFPOp>(type, x.value());
  return widens ? Emit<arith::ExtFOp>(type, x.value()) : Emit<arith::TruncFOp>(type, x.value());
}

Val ZeroExtend(Type type, Val x) { return Emit<arith::ExtUIOp>(type, x.value()); }

Val Bitcast(Type type, Val x) {
  if (type == x.type()) return x;
  const bool lane_by_lane = type == WithLanes(getElementTypeOrSelf(type), x.lanes());
  return lane_by_lane ? Emit<arith::BitcastOp>(type, x.value()) : Emit<mlir::LLVM::BitcastOp>(type, x.value());
}

Val Iota(int lanes) { return Emit<arith::ConstantOp>(builder->getI32VectorAttr(llvm::to_vector(llvm::seq(lanes)))); }

Val Lane(Val vector, int lane) { return Emit<mlir::vector::ExtractOp>(vector.value(), int64_t{lane}); }

Val Shuffle(Val a, Val b, int lanes, llvm::function_ref<int(int)> pick) {
  llvm::SmallVector<int64_t> mask;
  for (int lane = 0; lane < lanes; ++lane) mask.push_back(pick(lane));
  return Emit<mlir::vector::ShuffleOp>(a.value(), b.value(), llvm::ArrayRef(mask));
}

Val Load(Type type, Val address) { return Emit<mlir::LLVM::LoadOp>(type, address.value(), /*alignment=*/1); }
void Store(Val address, Val value) { Create<mlir::LLVM::StoreOp>(value.value(), address.value(), /*alignment=*/1); }

void Prefetch(Val address) { Create<mlir::LLVM::Prefetch>(address.value(), /*rw=*/0U, /*hint=*/2U, /*cache=*/1U); }

Val ConstantData(const std::string& name, std::string_view bytes) {
  auto module = scope->getParentOp()->getParentOfType<mlir::ModuleOp>();
  auto global = module.lookupSymbol<mlir::LLVM::GlobalOp>(name);
  if (!global) {
    const EmitInto module_scope(module.getBody());
    global = Create<mlir::LLVM::GlobalOp>(mlir::LLVM::LLVMArrayType::get(Int(8), bytes.size()), /*isConstant=*/true,
                                          mlir::LLVM::Linkage::Private, name, builder->getStringAttr(bytes),
                                          /*alignment=*/uint64_t{64});
  }
  return Emit<mlir::LLVM::AddressOfOp>(global);
}

Val Intrinsic(std::string_view name, Type result, const Vals& arguments) {
  return Emit<mlir::LLVM::CallIntrinsicOp>(result, builder->getStringAttr(name), Unwrap(arguments));
}

Val InOrder(Val x, std::string_view constraint) {
  const std::string constraints = "=" + std::string(constraint) + ",0";
  return Emit<mlir::LLVM::InlineAsmOp>(x.type(), mlir::ValueRange(x.value()), "", constraints,
                                       /*has_side_effects=*/true, /*is_align_stack=*/false,
                                       mlir::LLVM::tailcallkind::TailCallKind::None, nullptr, nullptr);
}

Vals Fold(std::string_view name, Val begin, Val end, Val step, const Vals& initial,
          llvm::function_ref<Vals(Val i, Vals carried)> body) {
  MakeAlike(begin, end);
  MakeAlike(begin, step);
  MakeAlike(begin, end);
  const auto emit_body = [&](mlir::OpBuilder&, mlir::Location, mlir::Value i, mlir::ValueRange carried) {
    Create<mlir::scf::YieldOp>(Unwrap(body(Named(name, Val(i)), Wrap(carried))));
  };
  return Wrap(
      Create<mlir::scf::ForOp>(begin.value(), end.value(), step.value(), Unwrap(initial), emit_body).getResults());
}

void For(std::string_view name, Val begin, Val end, Val step, llvm::function_ref<void(Val i)> body) {
  Fold(name, begin, end, step, {}, [&](Val i, Vals none) {
    body(i);
    return none;
  });
}

void If(Val condition, llvm::function_ref<void()> then, llvm::function_ref<void()> otherwise) {
  auto branch = Create<mlir::scf::IfOp>(condition.value(), /*withElseRegion=*/static_cast<bool>(otherwise));
  const mlir::OpBuilder::InsertionGuard guard(*builder);
  builder->setInsertionPointToStart(branch.thenBlock());
  then();
  if (!otherwise) return;
  builder->setInsertionPointToStart(branch.elseBlock());
  otherwise();
}

Vals IfElse(Val condition, llvm::function_ref<Vals()> then, const Vals& otherwise) {
  return IfElse(condition, then, [&] { return otherwise; });
}

Vals IfElse(Val condition, llvm::function_ref<Vals()> then, llvm::function_ref<Vals()> otherwise) {
  const auto emit_then = [&](mlir::OpBuilder&, mlir::Location) { Create<mlir::scf::YieldOp>(Unwrap(then())); };
  const auto emit_else = [&](mlir::OpBuilder&, mlir::Location) { Create<mlir::scf::YieldOp>(Unwrap(otherwise())); };
  return Wrap(Create<mlir::scf::IfOp>(condition.value(), emit_then, emit_else).getResults());
}

void Call(const std::string& name, const Vals& arguments, llvm::function_ref<void(const Vals& parameters)> body) {
  auto module = scope->getParentOp()->getParentOfType<mlir::ModuleOp>();
  const auto values = Unwrap(arguments);
  auto function = module.lookupSymbol<mlir::func::FuncOp>(name);
  if (!function) {
    const EmitInto module_scope(module.getBody());
    function = Create<mlir::func::FuncOp>(name, builder->getFunctionType(mlir::ValueRange(values).getTypes(), {}));
    const EmitInto function_scope(function.addEntryBlock());
    body(Wrap(function.getArguments()));
    Create<mlir::func::ReturnOp>();
  }
  Create<mlir::func::CallOp>(function, mlir::ValueRange(values));
}

}  // namespace gemcut::kernel
