// The interpreter's operations. Each comment gives a step's operands, and then its results.
#pragma once

#include "tests/gpus/interpreter/program.h"

namespace gemcut::interpreter {

// ---- Within a thread: 32-bit scalars -> one. Null if there is no such operation.
Step::Action Arithmetic(uint32_t opcode);
Step::Action GlslArithmetic(uint32_t number);
Step::Action HalfToFloat();
Step::Action FloatToHalf();  // To the nearest, and ties to even.

// ---- Memory.
Step::Action Load(uint32_t array, uint32_t component_bytes);   // index -> components
Step::Action Store(uint32_t array, uint32_t component_bytes);  // index, components ->
Step::Action AtomicAdd(uint32_t array);                        // index, addend -> the old value

// ---- Between threads.
Step::Action Barrier(spv::Scope scope);
Step::Action CountRound();
Step::Action Shuffle(bool is_xor);  // value, lane or mask -> value
Step::Action RequireUniform();      // values that a whole subgroup must be active for, and agree on ->

// ---- Cooperative matrices.
struct MatrixType {
  uint32_t rows = 0, columns = 0, component_bytes = 0;
};
Step::Action MatrixLoad(uint32_t array, MatrixType type, bool column_major);       // index, stride -> matrix
Step::Action MatrixStore(uint32_t array, MatrixType type, bool column_major);      // index, stride, matrix ->
Step::Action MatrixMulAdd(MatrixShape shape, bool a_is_signed, bool b_is_signed);  // A, B, C -> A B + C

}  // namespace gemcut::interpreter
