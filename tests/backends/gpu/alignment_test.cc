#include "backends/gpu/simt/alignment.h"

#include "backends/gpu/simt/workgroup.h"
#include "tests/support/compiler/support.h"
#include "tests/support/testing.h"

namespace gemcut::gpu {
namespace {

// A shader that loads a matrix of f16 from the second of two shared arrays of words. `%i` counts in steps of four.
absl::Status CheckLoad(int words_before, const std::string& index, int stride) {
  LoadDialects(*TestContext());
  const std::string shared = "xi32, #gpu.address_space<workgroup>>";
  Module module = Parse(Cat("gpu.module @planted { gpu.func @main(%n: index) workgroup(%before: memref<", words_before,
                            shared, ", %tile: memref<1024", shared, ") kernel {\n", R"(
      %c0 = arith.constant 0 : index
      %c2 = arith.constant 2 : index
      %c4 = arith.constant 4 : index
      scf.for %i = %c0 to %n step %c4 {
        %at = )",
                            index, R"( : index
        %matrix = gpu.subgroup_mma_load_matrix %tile[%at] {leadDimension = )",
                            stride, " : index} : memref<1024", shared,
                            R"( -> !gpu.mma_matrix<16x16xf16, "AOp">
      }
      gpu.return
    }})"));
  return CheckMatrixAlignment(&module->getBody()->front());
}

TEST(Alignment, AMatrixAtAMultipleOf16BytesIsAccepted) {
  EXPECT_TRUE(CheckLoad(4, "arith.addi %i, %c4", 20).ok());
  EXPECT_TRUE(CheckLoad(8, "arith.muli %n, %c4", 0).ok());
}

TEST(Alignment, AnyOtherIsRefused) {
  const auto refused = testing::HasSubstr("planted may load or store a misaligned matrix");
  EXPECT_THAT(ErrorOf(CheckLoad(1, "arith.addi %i, %c4", 20)), refused);
  EXPECT_THAT(ErrorOf(CheckLoad(4, "arith.addi %i, %c2", 20)), refused);
  EXPECT_THAT(ErrorOf(CheckLoad(4, "arith.muli %n, %c2", 20)), refused);
  EXPECT_THAT(ErrorOf(CheckLoad(4, "arith.addi %i, %c4", 18)), refused);
}

}  // namespace
}  // namespace gemcut::gpu
