// Planted shaders: the interpreter computes what SPIR-V specifies, and stops on each thing that Vulkan leaves
// undefined.
#include "tests/gpus/interpreter/interpreter.h"

#include <bit>
#include <cmath>
#include <cstring>

#include "absl/strings/str_replace.h"
#include "runtime/platform/file.h"
#include "runtime/platform/process.h"
#include "tests/support/testing.h"

namespace gemcut::interpreter {
namespace {

using testing::AllOf;
using testing::HasSubstr;

// Two subgroups of 32, with a buffer, and shared arrays of 256 words, of one word and of 256 words, in that order.
// A body follows, in which %mine points to the thread's own word of the buffer.
constexpr std::string_view kPrologue = R"(
  OpCapability Shader
  OpCapability Float16
  OpCapability Int8
  OpCapability GroupNonUniformShuffle
  OpCapability CooperativeMatrixKHR
  OpCapability VulkanMemoryModel
  OpExtension "SPV_KHR_cooperative_matrix"
  OpMemoryModel Logical Vulkan
  OpEntryPoint GLCompute %main "main" %index %buffer %aligned %one %misaligned
  OpExecutionMode %main LocalSize 64 1 1
  OpDecorate %index BuiltIn LocalInvocationIndex
  OpDecorate %Words ArrayStride 4
  OpMemberDecorate %Buffer 0 Offset 0
  OpDecorate %Buffer Block
  OpDecorate %buffer DescriptorSet 0
  OpDecorate %buffer Binding 0
  %void = OpTypeVoid
  %bool = OpTypeBool
  %u8 = OpTypeInt 8 0
  %u32 = OpTypeInt 32 0
  %f16 = OpTypeFloat 16
  %f32 = OpTypeFloat 32
  %f16x2 = OpTypeVector %f16 2
  %f32x2 = OpTypeVector %f32 2
  $CONSTANTS
  %Words = OpTypeRuntimeArray %u32
  %Buffer = OpTypeStruct %Words
  %Many = OpTypeArray %u32 %c256
  %One = OpTypeArray %u32 %c1
  %Input = OpTypePointer Input %u32
  %ToBuffer = OpTypePointer StorageBuffer %Buffer
  %ToMany = OpTypePointer Workgroup %Many
  %ToOne = OpTypePointer Workgroup %One
  %Global = OpTypePointer StorageBuffer %u32
  %Shared = OpTypePointer Workgroup %u32
  %HalfA = OpTypeCooperativeMatrixKHR %f16 %c3 %c8 %c16 %c0
  %HalfB = OpTypeCooperativeMatrixKHR %f16 %c3 %c16 %c16 %c1
  %Floats = OpTypeCooperativeMatrixKHR %f32 %c3 %c8 %c16 %c2
  %ByteA = OpTypeCooperativeMatrixKHR %u8 %c3 %c8 %c32 %c0
  %ByteB = OpTypeCooperativeMatrixKHR %u8 %c3 %c32 %c16 %c1
  %Integers = OpTypeCooperativeMatrixKHR %u32 %c3 %c8 %c16 %c2
  %index = OpVariable %Input Input
  %buffer = OpVariable %ToBuffer StorageBuffer
  %aligned = OpVariable %ToMany Workgroup
  %one = OpVariable %ToOne Workgroup
  %misaligned = OpVariable %ToMany Workgroup
  %Main = OpTypeFunction %void
  %main = OpFunction %void None %Main
  %entry = OpLabel
  %thread = OpLoad %u32 %index
  %neighbour = OpBitwiseXor %u32 %thread %c1
  %opposite = OpBitwiseXor %u32 %thread %c32
  %mine = OpAccessChain %Global %buffer %c0 %thread
  %at0 = OpAccessChain %Global %buffer %c0 %c0
  %at256 = OpAccessChain %Global %buffer %c0 %c256
  %at512 = OpAccessChain %Global %buffer %c0 %c512
  %shared0 = OpAccessChain %Shared %aligned %c0
  %shared_mine = OpAccessChain %Shared %aligned %thread
  %shared_neighbour = OpAccessChain %Shared %aligned %neighbour
  %shared_opposite = OpAccessChain %Shared %aligned %opposite
)";

constexpr std::string_view kBarrier = " OpControlBarrier %c2 %c2 %c264 ";
constexpr std::string_view kSubgroupBarrier = " OpControlBarrier %c3 %c3 %c264 ";

std::string InFirstThreads(int count, std::string_view body) {
  return Cat(" %inside = OpULessThan %bool %thread %c", count,
             " OpSelectionMerge %after None  OpBranchConditional %inside %then %after  %then = OpLabel ", body,
             " OpBranch %after  %after = OpLabel ");
}

class SpirvInterpreter : public testing::Test {
 protected:
  void SetUp() override {
    if (!__builtin_cpu_supports("avx2")) GTEST_SKIP() << "the interpreter needs AVX2";
    if (!std::filesystem::exists(tools_))
      GTEST_SKIP() << "conda-forge's spirv-as is not installed; see docs/test-platforms.md";
  }

  // Runs a body that is valid SPIR-V, and returns the fault's message, or "OK".
  std::string Outcome(std::string_view body) {
    std::string constants;
    for (const int value : {0, 1, 2, 3, 4, 8, 9, 16, 32, 40, 200, 256, 264, 512, 1000}) {
      absl::StrAppend(&constants, "%c", value, " = OpConstant %u32 ", value, "\n");
    }
    const std::string text =
        Cat(absl::StrReplaceAll(std::string(kPrologue), {{"$CONSTANTS", constants}}), body, " OpReturn OpFunctionEnd");
    const std::string binary = folder_.path() / "shader.spv";
    EXPECT_EQ(Must(RunProgram(tools_ / "spirv-as",
                              {"--target-env", "vulkan1.2", folder_.Write("shader.txt", text), "-o", binary}))
                  .exit_status,
              0);
    EXPECT_EQ(Must(RunProgram(tools_ / "spirv-val", {"--target-env", "vulkan1.2", binary})).exit_status, 0);
    const std::string bytes = Must(ReadFile(binary, 1 << 20));
    std::vector<uint32_t> module(bytes.size() / sizeof(uint32_t));
    std::memcpy(module.data(), bytes.data(), bytes.size());
    try {
      interpreter::Run(*Decode(module, gpu_),
                       {.workgroups = {1, 1, 1}, .bindings = {std::as_writable_bytes(std::span(words_))}});
      return "OK";
    } catch (const Fault& fault) {
      return fault.what();
    }
  }

  template <typename T>
  void Put(size_t word, size_t index, T value) {
    std::memcpy(reinterpret_cast<char*>(&words_[word]) + index * sizeof value, &value, sizeof value);
  }

  Gpu gpu_ = {.subgroup_size = 32, .matrices = {{8, 16, 16, /*integers=*/false}, {8, 16, 32, /*integers=*/true}}};
  std::vector<uint32_t> words_ = std::vector<uint32_t>(1024);

 private:
  const std::filesystem::path tools_ = Fixture("../../build-vulkan/bin");
  ScratchFolder folder_;
};

TEST_F(SpirvInterpreter, ThreadsLeaveALoopEachWithItsOwnPhis) {
  ASSERT_EQ(Outcome(R"(
    OpBranch %header
    %header = OpLabel
    %round = OpPhi %u32 %c0 %entry %next %body
    %a = OpPhi %u32 %c0 %entry %b %body
    %b = OpPhi %u32 %c1 %entry %sum %body
    %more = OpULessThan %bool %round %neighbour
    OpLoopMerge %done %body DontUnroll
    OpBranchConditional %more %body %done
    %body = OpLabel
    %sum = OpIAdd %u32 %a %b
    %next = OpIAdd %u32 %round %c1
    OpBranch %header
    %done = OpLabel
    OpControlBarrier %c2 %c2 %c264
    OpStore %mine %a)"),
            "OK");
  std::vector<uint32_t> fibonacci = {0, 1};
  for (int i = 2; i < 64; ++i) fibonacci.push_back(fibonacci[i - 1] + fibonacci[i - 2]);
  for (int thread = 0; thread < 64; ++thread) EXPECT_EQ(words_[thread], fibonacci[thread ^ 1]) << thread;
}

TEST_F(SpirvInterpreter, AnEndlessLoopStopsAtTheLimitOfRounds) {
  gpu_.most_rounds = 100;
  EXPECT_THAT(Outcome("OpBranch %header  %header = OpLabel  %more = OpULessThan %bool %thread %c1"
                      "  OpLoopMerge %done %header None  OpBranchConditional %more %header %done  %done = OpLabel"),
              AllOf(HasSubstr("OpLoopMerge"), HasSubstr("over 100 rounds")));
}

TEST_F(SpirvInterpreter, HalvesRoundTiesToEvenAndPackTheFirstLow) {
  Put(0, 0, 1 + 0x1p-11F);
  Put(0, 1, 1 + 0x3p-11F);
  Put(0, 2, 65520.0F);
  Put(0, 3, 0x3p-25F);
  ASSERT_EQ(Outcome(R"(
    %bits = OpLoad %u32 %mine
    %x = OpBitcast %f32 %bits
    %y = OpGroupNonUniformShuffleXor %f32 %c3 %x %c1
    %pair = OpCompositeConstruct %f32x2 %x %y
    %halves = OpFConvert %f16x2 %pair
    %packed = OpBitcast %u32 %halves
    OpStore %mine %packed)"),
            "OK");
  EXPECT_EQ(words_[0], 0x3C02'3C00);
  EXPECT_EQ(words_[2], 0x0002'7C00);
}

TEST_F(SpirvInterpreter, FreshSharedMemoryHoldsNans) {
  ASSERT_EQ(Outcome("%x = OpLoad %u32 %shared_mine  OpStore %mine %x"), "OK");
  EXPECT_TRUE(std::isnan(std::bit_cast<float>(words_[63])));
}

TEST_F(SpirvInterpreter, MatricesOfHalvesTakeEitherLayoutAndStridesInTheArraysElements) {
  const auto a = [](int row, int i) { return row * 3 - i; };
  const auto b = [](int i, int column) { return i * column % 7 - 2; };
  for (int i = 0; i < 16; ++i) {
    for (int row = 0; row < 8; ++row) Put(0, row * 32 + i, static_cast<_Float16>(a(row, i)));
    for (int column = 0; column < 16; ++column) Put(256, column * 16 + i, static_cast<_Float16>(b(i, column)));
    Put(512, i, i * 0.5F);
  }
  ASSERT_EQ(Outcome(InFirstThreads(32, R"(
    %a = OpCooperativeMatrixLoadKHR %HalfA %at0 %c0 %c16
    %b = OpCooperativeMatrixLoadKHR %HalfB %at256 %c1 %c8
    %by_column = OpCooperativeMatrixLoadKHR %Floats %at512 %c0 %c0
    %by_row = OpCooperativeMatrixLoadKHR %Floats %at512 %c1 %c0
    %sums = OpCooperativeMatrixMulAddKHR %Floats %a %b %by_column
    %scaled = OpFMul %Floats %sums %by_row
    OpCooperativeMatrixStoreKHR %at512 %scaled %c1 %c8)")),
            "OK");
  for (int row = 0; row < 8; ++row) {
    for (int column = 0; column < 16; ++column) {
      float sum = column * 0.5F;
      for (int i = 0; i < 16; ++i) sum += a(row, i) * b(i, column);
      EXPECT_EQ(std::bit_cast<float>(words_[512 + column * 8 + row]), sum * row * 0.5F) << row << ", " << column;
    }
  }
}

TEST_F(SpirvInterpreter, BytesAreUnsignedUnlessAnOperandSaysOtherwise) {
  std::fill_n(&words_[0], 256, 0xFFFF'FFFF);
  std::fill_n(&words_[256], 256, 0xFEFE'FEFE);
  const auto product = [&](std::string_view operands) {
    EXPECT_EQ(Outcome(Cat(R"(
      %a = OpCooperativeMatrixLoadKHR %ByteA %at0 %c0 %c8
      %b = OpCooperativeMatrixLoadKHR %ByteB %at256 %c1 %c8
      %c = OpCompositeConstruct %Integers %c9
      %sums = OpCooperativeMatrixMulAddKHR %Integers %a %b %c )",
                          operands, R"(
      %floats = OpConvertSToF %Floats %sums
      OpCooperativeMatrixStoreKHR %at512 %floats %c0 %c16)")),
              "OK");
    return std::bit_cast<float>(words_[512 + 127]);
  };
  EXPECT_EQ(product(""), 32 * 255 * 254 + 9);
  EXPECT_EQ(product("MatrixASignedComponentsKHR"), 32 * -1 * 254 + 9);
  EXPECT_EQ(product("MatrixASignedComponentsKHR|MatrixBSignedComponentsKHR"), 32 * -1 * -2 + 9);
}

TEST_F(SpirvInterpreter, AnUnknownInstructionIsNamed) {
  EXPECT_THAT(Outcome("%x = OpBitReverse %u32 %thread"),
              AllOf(HasSubstr("= opcode 204 at 0x"), HasSubstr("lacks this instruction")));
}

TEST_F(SpirvInterpreter, OnlyActiveThreadsAreHeldToBounds) {
  const std::string load =
      "%i = OpIAdd %u32 %thread %c1000  %p = OpAccessChain %Global %buffer %c0 %i  %x = OpLoad %u32 %p";
  EXPECT_EQ(Outcome(InFirstThreads(16, load)), "OK");
  EXPECT_THAT(Outcome(load), AllOf(HasSubstr("OpLoad"), HasSubstr("element 1063 of binding 0, which has 1024")));
}

TEST_F(SpirvInterpreter, ASharedArrayDoesNotReachIntoTheNext) {
  EXPECT_THAT(Outcome("%p = OpAccessChain %Shared %aligned %c256  OpStore %p %c0"),
              AllOf(HasSubstr("OpStore"), HasSubstr("out of bounds")));
  EXPECT_THAT(Outcome("%p = OpAccessChain %Shared %aligned %c200  %a = OpCooperativeMatrixLoadKHR %HalfA %p %c0 %c8"),
              AllOf(HasSubstr("OpCooperativeMatrixLoadKHR"), HasSubstr("out of bounds")));
}

TEST_F(SpirvInterpreter, AMatrixNeedsItsPointerStrideAndArrayAligned) {
  const auto load = [&](std::string_view pointer, int stride) {
    return Outcome(Cat("%p = OpAccessChain ", pointer, "  %a = OpCooperativeMatrixLoadKHR %HalfA %p %c0 %c", stride));
  };
  EXPECT_EQ(load("%Shared %aligned %c4", 8), "OK");
  EXPECT_THAT(load("%Shared %aligned %c2", 8), HasSubstr("misaligned: the matrix starts at byte 8 "));
  EXPECT_THAT(load("%Global %buffer %c0 %c1", 8), HasSubstr("misaligned: the matrix starts at byte 4 "));
  EXPECT_THAT(load("%Shared %aligned %c0", 9), HasSubstr("with a stride of 36"));
  EXPECT_THAT(load("%Shared %misaligned %c0", 8), HasSubstr("misaligned: the matrix starts at byte 1028 "));
  const std::string store = "%c = OpCompositeConstruct %Integers %c0  OpCooperativeMatrixStoreKHR %at0 %c %c0 %c";
  EXPECT_THAT(Outcome(store + "9"), AllOf(HasSubstr("OpCooperativeMatrixStoreKHR"), HasSubstr("misaligned")));
  EXPECT_THAT(Outcome(store + "0"), HasSubstr("stride must not be 0"));
}

TEST_F(SpirvInterpreter, CollectivesNeedTheirWholeScope) {
  EXPECT_THAT(Outcome(InFirstThreads(32, kBarrier)), AllOf(HasSubstr("OpControlBarrier"), HasSubstr("divergent")));
  for (const char* body :
       {"%x = OpGroupNonUniformShuffleXor %u32 %c3 %thread %c1", "%c = OpCompositeConstruct %Integers %c0",
        "%a = OpCooperativeMatrixLoadKHR %HalfA %at0 %c0 %c8"}) {
    EXPECT_EQ(Outcome(InFirstThreads(32, body)), "OK");
    EXPECT_THAT(Outcome(InFirstThreads(40, body)), HasSubstr("divergent control flow: only 8 threads of subgroup 1"));
  }
}

TEST_F(SpirvInterpreter, AShuffleStaysInItsSubgroup) {
  const std::string shuffle = "%x = OpGroupNonUniformShuffleXor %u32 %c3 %thread %c32  OpStore %mine %x";
  EXPECT_THAT(Outcome(shuffle), HasSubstr("no lane 32"));
  gpu_.subgroup_size = 64;
  ASSERT_EQ(Outcome(shuffle), "OK");
  EXPECT_EQ(words_[5], 37);
}

TEST_F(SpirvInterpreter, AMatrixsOperandsAreUniform) {
  EXPECT_THAT(Outcome("%a = OpCooperativeMatrixLoadKHR %HalfA %mine %c0 %c8"), HasSubstr("not uniform"));
  EXPECT_THAT(Outcome("%c = OpCompositeConstruct %Integers %thread"), HasSubstr("not uniform"));
}

TEST_F(SpirvInterpreter, SharedMemoryNeedsABarrierBetweenThreads) {
  const std::string write = " OpStore %shared_mine %thread ";
  const std::string read = " %x = OpLoad %u32 %shared_neighbour ";
  EXPECT_EQ(Outcome(write + "%x = OpLoad %u32 %shared_mine"), "OK");
  EXPECT_EQ(Outcome(Cat(write, kBarrier, read, kBarrier, write)), "OK");
  EXPECT_THAT(Outcome(write + read), AllOf(HasSubstr("OpLoad"), HasSubstr("no barrier follows a write by thread 1")));
  EXPECT_THAT(Outcome(read + write), HasSubstr("no barrier follows a read by thread 1"));
  EXPECT_THAT(Outcome(read + "%y = OpLoad %u32 %shared_mine" + write),
              HasSubstr("no barrier follows a read by subgroup 0"));
  EXPECT_THAT(Outcome("OpStore %shared0 %thread"), HasSubstr("no barrier follows a write by thread 0"));
}

TEST_F(SpirvInterpreter, ASubgroupsBarrierOrdersOnlyItsOwnThreads) {
  const std::string write = Cat("OpStore %shared_mine %thread", kSubgroupBarrier);
  EXPECT_EQ(Outcome(write + "%x = OpLoad %u32 %shared_neighbour"), "OK");
  EXPECT_THAT(Outcome(write + "%x = OpLoad %u32 %shared_opposite"), HasSubstr("a write by thread 32"));
}

TEST_F(SpirvInterpreter, AtomicsRaceOnlyWithOtherAccesses) {
  const std::string add = "%old = OpAtomicIAdd %u32 %shared0 %c2 %c0 %c1 ";
  EXPECT_EQ(Outcome(add), "OK");
  EXPECT_THAT(Outcome(add + "%x = OpLoad %u32 %shared0"), HasSubstr("an atomic by several subgroups"));
}

TEST_F(SpirvInterpreter, MatricesRaceAsThreadsDo) {
  const std::string store =
      "%c = OpCompositeConstruct %Integers %c0  OpCooperativeMatrixStoreKHR %shared0 %c %c0 %c16 ";
  const std::string load = " %a = OpCooperativeMatrixLoadKHR %HalfA %shared0 %c0 %c8 ";
  EXPECT_EQ(Outcome(Cat(InFirstThreads(32, store), kBarrier, load)), "OK");
  EXPECT_THAT(Outcome(store), HasSubstr("a write by subgroup 0"));
  EXPECT_THAT(Outcome(InFirstThreads(32, store + "%x = OpLoad %u32 %shared_mine")), HasSubstr("a write by subgroup 0"));
  EXPECT_THAT(Outcome(load + "OpStore %shared_mine %thread"), HasSubstr("a read by several subgroups"));
}

TEST_F(SpirvInterpreter, AShapeThatTheGpuLacksIsRefused) {
  gpu_.matrices[1].k = 16;
  EXPECT_THAT(Outcome(""),
              AllOf(HasSubstr("OpTypeCooperativeMatrixKHR"), HasSubstr("lacks a matrix of 8x32 int8 as A")));
}

TEST_F(SpirvInterpreter, AProductNeedsAllItsMatricesInOneShape) {
  gpu_.matrices = {{8, 8, 16, false}, {16, 16, 16, false}, {8, 16, 8, false}, {8, 16, 32, true}};
  EXPECT_THAT(Outcome("%a = OpUndef %HalfA  %b = OpUndef %HalfB  %c = OpUndef %Floats"
                      "  %d = OpCooperativeMatrixMulAddKHR %Floats %a %b %c"),
              HasSubstr("lacks this product of 8x16x16"));
}

}  // namespace
}  // namespace gemcut::interpreter
