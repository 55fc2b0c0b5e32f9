// Turns the instructions of a shader's entry point into steps. Composites and pointers are resolved here, and cost
// none.
#include <spirv_cross/GLSL.std.450.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "tests/gpus/interpreter/control_flow.h"
#include "tests/gpus/interpreter/declarations.h"

namespace gemcut::interpreter {
namespace {

constexpr uint32_t kUndefined = UINT32_MAX;  // A NaN, and an index out of any bounds.

// A pointer to a variable of a thread's own has that variable's registers. One to an element has its index.
struct Value {
  Registers registers;
  const Type* type = nullptr;
  std::optional<uint32_t> array = std::nullopt;
};

class Decoder {
 public:
  Decoder(Program& program, const Gpu& gpu) : program_(program), gpu_(gpu), declared_(gpu) {}

  void DecodeModule() {
    const auto end = program_.instructions.end();
    for (auto next = program_.instructions.begin(); next != end; ++next) {
      if (next->opcode != spv::OpFunction) {
        Take(*next);
        continue;
      }
      const auto last = std::ranges::find(next, end, spv::OpFunctionEnd, &Instruction::opcode);
      if (next->result == declared_.entry_point()) DecodeFunction({next + 1, last});
      next = last;
    }
    program_.threads = declared_.threads();
  }

 private:
  void DecodeFunction(std::span<const Instruction> function) {
    flow_.emplace(function);
    program_.blocks.resize(flow_->positions.size());
    for (const Instruction& instruction : function) {
      if (instruction.opcode == spv::OpLabel) label_ = instruction.result;
      if (flow_->positions.contains(label_)) Take(instruction);
    }
  }

  void Take(const Instruction& instruction) {
    current_ = &instruction;
    try {
      if (declared_.Take(instruction)) return;
      const Type* type = instruction.type == 0 ? nullptr : &declared_.type(instruction.type);
      if (type != nullptr && type->opcode == kOpTypeMatrix && label_ != 0) Emit(RequireUniform(), {}, {});
      if (type == nullptr) {
        DecodeStatement(instruction.operands);
      } else if (type->opcode == spv::OpTypePointer) {
        values_[instruction.result] = DecodePointer(declared_.type(type->inner), instruction.operands);
      } else {
        values_[instruction.result] = {DecodeValue(*type, instruction.operands), type};
      }
    } catch (const Fault& fault) {
      throw instruction.Blame(fault.what());
    } catch (const std::out_of_range&) {
      throw instruction.Blame("the interpreter lacks this form of the instruction");
    }
  }

  // ---- Registers and steps.

  Registers Fresh(size_t count) {
    Registers fresh(count);
    for (Register& value : fresh) value = program_.registers++;
    return fresh;
  }

  Register Constant(uint32_t bits) {
    if (!program_.constants.contains(bits)) program_.constants[bits] = Fresh(1)[0];
    return program_.constants[bits];
  }

  const Registers& Of(uint32_t id) const { return values_.at(id).registers; }

  Registers Joined(std::span<const uint32_t> ids) const {
    Registers all;
    for (const uint32_t id : ids) all.insert(all.end(), Of(id).begin(), Of(id).end());
    return all;
  }

  Block& block() { return program_.blocks[flow_->positions.at(label_)]; }

  Registers Emit(Step::Action action, Registers results, Registers operands) {
    if (!action) throw Fault("the interpreter lacks this instruction");
    block().steps.push_back({std::move(action), results, std::move(operands), current_});
    return results;
  }

  Register Compute(Step::Action action, Registers operands) {
    return Emit(std::move(action), Fresh(1), std::move(operands))[0];
  }

  Register WithConstant(spv::Op opcode, Register value, uint32_t bits) {
    return Compute(Arithmetic(opcode), {value, Constant(bits)});
  }

  Registers Copy(const Registers& from, Registers to) {
    for (size_t i = 0; i < to.size(); ++i) Emit(Arithmetic(spv::OpCopyObject), {to[i]}, {from[i]});
    return to;
  }

  // ---- Instructions without a value.

  void DecodeStatement(std::span<const uint32_t> operands) {
    switch (current_->opcode) {
      case spv::OpLabel:
      case spv::OpSelectionMerge:
      case spv::OpReturn:
        return;
      case spv::OpLoopMerge:
        Emit(CountRound(), {}, {});
        return;
      case spv::OpBranch:
        return EndBlock(operands[0], operands[0]);
      case spv::OpBranchConditional:
        block().condition = Of(operands[0])[0];
        return EndBlock(operands[1], operands[2]);
      case spv::OpControlBarrier:
        return DecodeBarrier(operands);
      case spv::OpStore:
        return DecodeStore(values_.at(operands[0]), operands);
      case kOpMatrixStore:
        Emit(MatrixStore(ArrayOf(operands[0]), values_.at(operands[1]).type->matrix,
                         declared_.constant(operands[2]) != 0),
             {}, Joined(std::array{operands[0], operands[3], operands[1]}));
        return;
      default:
        throw Fault("the interpreter lacks this instruction");
    }
  }

  // Phis update simultaneously, so each reads private registers that the predecessor block fills.
  const Registers& IncomingOf(const Instruction& phi) {
    Registers& incoming = incoming_[phi.result];
    if (incoming.empty()) incoming = Fresh(declared_.type(phi.type).registers);
    return incoming;
  }

  void EndBlock(uint32_t if_true, uint32_t if_false) {
    for (const auto& [phi, value] : flow_->handed_on[label_]) Copy(Of(value), IncomingOf(*phi));
    block().if_true = flow_->positions.at(if_true);
    block().if_false = flow_->positions.at(if_false);
  }

  void DecodeBarrier(std::span<const uint32_t> operands) {
    if ((declared_.constant(operands[2]) & spv::MemorySemanticsWorkgroupMemoryMask) == 0) {
      throw Fault("the interpreter lacks barriers that do not order shared memory");
    }
    // Of the two scopes, the narrower has the greater number.
    Emit(Barrier(static_cast<spv::Scope>(std::max(declared_.constant(operands[0]), declared_.constant(operands[1])))),
         {}, {});
  }

  void DecodeStore(const Value& pointer, std::span<const uint32_t> operands) {
    if (pointer.array) {
      Emit(Store(ArrayOf(operands[0]), pointer.type->bits / 8), {}, Joined(operands.first(2)));
    } else {
      Copy(Of(operands[1]), pointer.registers);
    }
  }

  // ---- Pointers. Their `type` is what they point to.

  uint32_t ArrayOf(uint32_t pointer) const {
    const Value& value = values_.at(pointer);
    if (!value.array || value.registers.empty()) throw Fault("the interpreter needs a pointer to an array's element");
    return *value.array;
  }

  Value DecodePointer(const Type& pointee, std::span<const uint32_t> operands) {
    if (current_->opcode == spv::OpVariable) return DecodeVariable(pointee, operands);
    if (current_->opcode != spv::OpAccessChain) throw Fault("the interpreter lacks this instruction");
    const Value& base = values_.at(operands[0]);
    if (!base.array && base.type->opcode == spv::OpTypeVector) {
      return {{base.registers.at(declared_.constant(operands[1]))}, &pointee};
    }
    if (!base.array || operands.size() != (base.type->opcode == spv::OpTypeStruct ? 3 : 2) || !base.registers.empty()) {
      throw Fault("the interpreter needs a pointer to an array's element");
    }
    return {Of(operands.back()), &pointee, base.array};
  }

  Value DecodeVariable(const Type& type, std::span<const uint32_t> operands) {
    const auto storage = static_cast<spv::StorageClass>(operands[0]);
    if (storage != spv::StorageClassFunction && storage != spv::StorageClassInput) {
      return {{}, &type, AddArray(type, storage)};
    }
    if (type.registers == 0) throw Fault("the interpreter lacks arrays of a thread's own");
    const Registers registers = Fresh(type.registers);
    if (storage == spv::StorageClassFunction) {
      Copy(operands.size() > 1 ? Of(operands[1]) : Registers(type.registers, Constant(kUndefined)), registers);
      return {registers, &type};
    }
    const auto kind = static_cast<spv::BuiltIn>(declared_.Decoration(current_->result, spv::DecorationBuiltIn).value());
    for (uint32_t i = 0; i < type.registers; ++i) program_.built_ins.push_back({kind, i, registers[i]});
    return {registers, &type};
  }

  uint32_t AddArray(const Type& variable, spv::StorageClass storage) {
    const uint32_t outer = declared_.type(current_->type).inner;
    const uint32_t array_type = variable.opcode == spv::OpTypeStruct ? variable.inner : outer;
    const Type& element = declared_.type(declared_.type(array_type).inner);
    if (element.registers == 0) throw Fault("the interpreter needs an array of scalars or vectors");
    const uint32_t alignment = element.bits / 8;
    Array array = {.id = current_->result,
                   .storage = storage,
                   .binding = declared_.Decoration(current_->result, spv::DecorationBinding).value_or(0),
                   .offset = declared_.Decoration(outer, spv::DecorationOffset).value_or(0),
                   .length = declared_.type(array_type).length,
                   .element_bytes = element.registers * alignment};
    array.stride = declared_.Decoration(array_type, spv::DecorationArrayStride).value_or(array.element_bytes);
    if (storage == spv::StorageClassWorkgroup) {
      // As NVK does: one after another, and aligned only as their components are.
      array.offset = (program_.shared_bytes + alignment - 1) / alignment * alignment;
      program_.shared_bytes = array.offset + array.length * array.stride;
    }
    program_.arrays.push_back(array);
    return program_.arrays.size() - 1;
  }

  // ---- Values.

  Registers DecodeValue(const Type& type, std::span<const uint32_t> operands) {
    const auto splat = [&](Register value) { return Registers(type.registers, value); };
    switch (current_->opcode) {
      case spv::OpConstant:
        return {Constant(operands[0] & LowBits(type.bits))};
      case spv::OpConstantTrue:
        return {Constant(1)};
      case spv::OpConstantFalse:
      case spv::OpConstantNull:
        return splat(Constant(0));
      case spv::OpUndef:
        return splat(Constant(kUndefined & LowBits(type.bits)));
      case spv::OpConstantComposite:
      case spv::OpCompositeConstruct:
        if (type.opcode != kOpTypeMatrix) return Joined(operands);
        if (label_ != 0) Emit(RequireUniform(), {}, Of(operands[0]));
        return splat(Of(operands[0])[0]);
      case spv::OpCompositeExtract:
        return {ComponentsOf(operands[0]).at(operands[1])};
      case spv::OpCompositeInsert: {
        Registers components = ComponentsOf(operands[1]);
        components.at(operands[2]) = Of(operands[0])[0];
        return components;
      }
      case spv::OpVectorShuffle:
        return Shuffled(Joined(operands.first(2)), operands.subspan(2));
      case spv::OpPhi:
        return Copy(IncomingOf(*current_), Fresh(type.registers));
      case spv::OpBitcast:
        return Repack(Of(operands[0]), values_.at(operands[0]).type->bits, type.bits);
      case spv::OpFConvert:
        return Map(type.bits == 16 ? FloatToHalf() : HalfToFloat(), Of(operands[0]));
      case spv::OpSConvert:
      case spv::OpUConvert:
        return Resized(values_.at(operands[0]), type.bits, current_->opcode == spv::OpSConvert);
      case spv::OpLoad:
        if (!values_.at(operands[0]).array) return Copy(Of(operands[0]), Fresh(type.registers));
        return Emit(Load(ArrayOf(operands[0]), type.bits / 8), Fresh(type.registers), Of(operands[0]));
      case spv::OpAtomicIAdd:
        return {Compute(AtomicAdd(ArrayOf(operands[0])), Joined(std::array{operands[0], operands[3]}))};
      case spv::OpGroupNonUniformShuffle:
      case spv::OpGroupNonUniformShuffleXor:
        return Map(Shuffle(current_->opcode == spv::OpGroupNonUniformShuffleXor), Of(operands[1]), Of(operands[2])[0]);
      case kOpMatrixLoad:
        return Emit(MatrixLoad(ArrayOf(operands[0]), type.matrix, declared_.constant(operands[1]) != 0),
                    Fresh(type.registers), Joined(std::array{operands[0], operands[2]}));
      case kOpMatrixMulAdd:
        return DecodeMulAdd(type, operands);
      case spv::OpSDot:
        return Componentwise(Arithmetic(spv::OpSDot), type, operands.first(2));
      case spv::OpExtInst:
        return DecodeGlsl(type, operands[1], operands.subspan(2));
      default:
        return Componentwise(Arithmetic(current_->opcode), type, operands);
    }
  }

  static uint32_t LowBits(uint32_t count) { return UINT32_MAX >> (32 - count); }

  const Registers& ComponentsOf(uint32_t id) const {
    if (values_.at(id).type->opcode != spv::OpTypeVector) throw Fault("the interpreter can index only a vector");
    return Of(id);
  }

  Registers Shuffled(const Registers& components, std::span<const uint32_t> indices) {
    Registers chosen;
    for (const uint32_t index : indices)
      chosen.push_back(index == kUndefined ? Constant(kUndefined) : components[index]);
    return chosen;
  }

  Registers Map(const Step::Action& action, Registers values, auto... more_operands) {
    for (Register& value : values) value = Compute(action, {value, more_operands...});
    return values;
  }

  // The same bits, in components of another width. The first component has the lowest bits.
  Registers Repack(const Registers& from, uint32_t from_bits, uint32_t to_bits) {
    if (from_bits == to_bits) return from;
    Registers to;
    for (uint32_t bit = 0; bit < from.size() * from_bits; bit += std::min(from_bits, to_bits)) {
      const Register source = from[bit / from_bits];
      if (to_bits < from_bits) {
        const Register shifted = WithConstant(spv::OpShiftRightLogical, source, bit % from_bits);
        to.push_back(WithConstant(spv::OpBitwiseAnd, shifted, LowBits(to_bits)));
      } else if (bit % to_bits == 0) {
        to.push_back(source);
      } else {
        to.back() = Compute(Arithmetic(spv::OpBitwiseOr),
                            {to.back(), WithConstant(spv::OpShiftLeftLogical, source, bit % to_bits)});
      }
    }
    return to;
  }

  Registers Resized(const Value& integers, uint32_t bits, bool is_signed) {
    Registers values = integers.registers;
    if (is_signed) {
      const Register spare_bits = Constant(32 - integers.type->bits);
      values = Map(Arithmetic(spv::OpShiftLeftLogical), values, spare_bits);
      values = Map(Arithmetic(spv::OpShiftRightArithmetic), values, spare_bits);
    }
    return Map(Arithmetic(spv::OpBitwiseAnd), values, Constant(LowBits(bits)));
  }

  // A scalar operand counts for every component. Arithmetic on f16 is done in f32, and rounded.
  Registers Componentwise(const Step::Action& action, const Type& type, std::span<const uint32_t> operands) {
    if (!action) throw Fault("the interpreter lacks this instruction");
    const bool only_moves = current_->opcode == spv::OpSelect || current_->opcode == spv::OpCopyObject;
    const auto is_half = [&](const Type& of) {
      if (!only_moves && of.bits < 32 && !of.is_float)
        throw Fault("the interpreter lacks arithmetic on narrow integers");
      return !only_moves && of.bits == 16;
    };
    std::vector<Registers> arguments(type.registers);
    for (const uint32_t id : operands) {
      const Registers values = is_half(*values_.at(id).type) ? Map(HalfToFloat(), Of(id)) : Of(id);
      if (type.opcode == kOpTypeMatrix && values_.at(id).type->opcode != kOpTypeMatrix)
        Emit(RequireUniform(), {}, values);
      for (size_t i = 0; i < arguments.size(); ++i) arguments[i].push_back(values[i % values.size()]);
    }
    Registers results;
    for (Registers& of_component : arguments) results.push_back(Compute(action, std::move(of_component)));
    return is_half(type) ? Map(FloatToHalf(), results) : results;
  }

  Registers DecodeGlsl(const Type& type, uint32_t number, std::span<const uint32_t> operands) {
    if (number == GLSLstd450UnpackHalf2x16) return Map(HalfToFloat(), Repack(Of(operands[0]), 32, 16));
    if (number == GLSLstd450PackHalf2x16) return Repack(Map(FloatToHalf(), Of(operands[0])), 16, 32);
    return Componentwise(GlslArithmetic(number), type, operands);
  }

  Registers DecodeMulAdd(const Type& type, std::span<const uint32_t> operands) {
    enum Flag : uint32_t { kSignedA = 0x1, kSignedB = 0x2, kSaturating = 0x10 };
    const uint32_t flags = operands.size() > 3 ? operands[3] : 0;
    const MatrixShape shape = {type.matrix.rows, type.matrix.columns, values_.at(operands[0]).type->matrix.columns,
                               !type.is_float};
    const auto is_of_its_kind = [&](uint32_t id) { return values_.at(id).type->is_float == type.is_float; };
    if (std::ranges::count(gpu_.matrices, shape) == 0 || !std::ranges::all_of(operands.first(3), is_of_its_kind) ||
        (flags & kSaturating) != 0) {
      throw Fault(absl::StrCat("the GPU lacks this product of ", shape.m, "x", shape.n, "x", shape.k));
    }
    return Emit(MatrixMulAdd(shape, (flags & kSignedA) != 0, (flags & kSignedB) != 0), Fresh(type.registers),
                Joined(operands.first(3)));
  }

  Program& program_;
  const Gpu& gpu_;
  Declarations declared_;
  std::optional<ControlFlow> flow_;
  std::map<uint32_t, Value> values_;
  std::map<uint32_t, Registers> incoming_;
  const Instruction* current_ = nullptr;
  uint32_t label_ = 0;
};

}  // namespace

std::shared_ptr<const Program> Decode(std::span<const uint32_t> module, const Gpu& gpu) {
  auto program = std::make_shared<Program>();
  program->module.assign(module.begin(), module.end());
  program->instructions = Parse(program->module);
  program->subgroup_size = gpu.subgroup_size;
  program->most_rounds = gpu.most_rounds;
  Decoder(*program, gpu).DecodeModule();
  AllocateRegisters(*program);
  return program;
}

}  // namespace gemcut::interpreter
