// Generated kernels make planes from the CPU's layouts. They are held to the planes that the compiler packs, in plain
// C++, from the checkpoint's own blocks.
#include <random>

#include "absl/strings/substitute.h"
#include "backends/artifact/weight_bytes.h"
#include "backends/repack/repackers.h"
#include "runtime/devices/gpu/weight_loader.h"
#include "runtime/platform/temporary_folder.h"
#include "tests/support/compiler/support.h"

namespace gemcut::repack {
namespace {

struct Matrix {
  const Encoding* encoding;
  int64_t experts, rows, columns;
  std::string layout;  // The CPU's.

  std::string type() const {
    return Cat(experts == 0 ? "" : Cat(experts, "x"), rows, "x", columns, ", ", encoding->name);
  }
};

// An artifact with no entry points, in which a GPU and the CPU both have these matrices of random bytes.
class SharedMatrices {
 public:
  explicit SharedMatrices(std::vector<Matrix> matrices) : matrices_(std::move(matrices)), module_(Parse(Text())) {
    std::minstd_rand random;  // NOLINT(bugprone-random-generator-seed): a failure must repeat.
    for (char& byte : noise_) byte = static_cast<char>(random() >> 8);
    std::vector<Program> programs(2);
    module_.get().walk([&](ir::PackOp pack) {
      const bool on_gpu = pack.getType().getLayout() == ir::Layout::kPlanes;
      if (on_gpu) planes_.push_back(pack);
      Program& program = programs[on_gpu ? 0 : 1];
      program.target.device = on_gpu ? "vulkan" : "cpu";
      program.target.page_tokens = 1;
      program.weights.push_back(pack);
      Append(program.target.weights).size = WeightSize(pack);
    });
    const std::vector<Repacker> repackers = Must(ShareWeights(programs, [](const std::string&) { return NoDump; }));
    const auto file = Must(AtomicFile::Create(*folder_ / "shared"));
    EXPECT_OK(WriteArtifact(std::move(programs), SyntheticContents("shared", source()), {}, *file, repackers));
    artifact_ = Must(Artifact::Open(*folder_ / "shared"));
  }

  const Artifact& artifact() const { return *artifact_; }

  // Reads each matrix `step` bytes at a time, into memory that was not zeros.
  void ExpectTheCompilersPlanes(size_t step) {
    const schema::Target& gpu = *artifact_->manifest().targets()->Get(0);
    const WeightLoader loader = Must(WeightLoader::Create(*artifact_, gpu, pool_));
    for (size_t i = 0; i < matrices_.size(); ++i) {
      std::string expected;
      EXPECT_OK(StreamWeight(planes_[i], source(), pool_, [&](Bytes slice) {
        expected += AsText(slice);
        return absl::OkStatus();
      }));
      const schema::Weight& weight = *gpu.weights()->Get(i);
      ASSERT_NE(weight.repacking(), nullptr);
      std::string loaded(weight.size(), 'x');
      for (size_t done = 0; done < loaded.size(); done += step) {
        const std::span part = std::span(loaded).subspan(done, std::min(step, loaded.size() - done));
        loader.Read(weight, static_cast<int64_t>(done), std::as_writable_bytes(part));
      }
      EXPECT_EQ(std::ranges::mismatch(loaded, expected).in1 - loaded.begin(), std::ssize(expected))
          << matrices_[i].type() << " from " << matrices_[i].layout;
    }
  }

 private:
  std::string Text() const {
    std::string declarations, body;
    for (size_t i = 0; i < matrices_.size(); ++i) {
      const std::string type = matrices_[i].type();
      declarations += absl::Substitute("gemcut.weight @w$0 from \"w\" : !gemcut.matrix<$1>\n", i, type);
      body += absl::Substitute(R"(
          %w$0 = gemcut.load @w$0 : !gemcut.matrix<$1>
          %cpu$0 = gemcut.pack %w$0 : !gemcut.matrix<$1> -> !gemcut.matrix<$1, $2>
          %gpu$0 = gemcut.pack %w$0 : !gemcut.matrix<$1> -> !gemcut.matrix<$1, planes>)",
                               i, type, matrices_[i].layout);
    }
    return Cat(declarations, "func.func private @pack() {", body, "\nreturn\n}");
  }

  WeightSource source() const {
    return [this](std::string_view symbol, int64_t first, int64_t count, std::vector<std::byte>&) {
      const Matrix& matrix = matrices_.at(std::stoi(std::string(symbol.substr(1))));
      const int64_t row_bytes = matrix.encoding->RowBytes(matrix.columns);
      GEMCUT_CHECK((first + count) * row_bytes <= std::ssize(noise_));
      return AsBytes(noise_).subspan(first * row_bytes, count * row_bytes);
    };
  }

  std::vector<Matrix> matrices_;
  Module module_;
  std::vector<mlir::Value> planes_;
  std::string noise_ = std::string(1 << 18, 0);
  std::unique_ptr<TemporaryFolder> folder_ = Must(TemporaryFolder::Create());
  std::shared_ptr<const Artifact> artifact_;
  ThreadPool pool_{2};
};

// Three blocks leave most planes with padding. Plain floats end inside a subblock, and inside a word.
int64_t AwkwardColumns(const Encoding& encoding) { return encoding.has_blocks() ? 3 * encoding.block_size : 77; }

TEST(Repack, EveryEncodingGivesTheCompilersPlanesFromPanelsAndFromLines) {
  std::vector<Matrix> matrices;
  for (const Encoding& encoding : AllEncodings()) {
    for (const char* layout : {"panels", "lines"})
      matrices.push_back({&encoding, 0, 21, AwkwardColumns(encoding), layout});
  }
  SharedMatrices(matrices).ExpectTheCompilersPlanes(/*step=*/1 << 30);
}

TEST(Repack, AnyRangeOfExpertsOrOfWholeUnitsCanBeRead) {
  SharedMatrices shared({{FindEncoding("q8_0"), 3, 70, 64, "panels"},
                         {FindEncoding("q4_k"), 2, 64, 256, "panels"},
                         {FindEncoding("bf16"), 0, 128, 64, "lines"}});
  for (const size_t step : {100, 5000, 1 << 30}) shared.ExpectTheCompilersPlanes(step);
}

TEST(Repack, AGpuAddsOnlyAByteForEachRowToTheWeights) {
  const SharedMatrices shared({{FindEncoding("q4_0"), 0, 128, 512, "panels"}});
  EXPECT_EQ(shared.artifact().weights().size(), 128 * (512 / 32 * 18 + 1));
}

}  // namespace
}  // namespace gemcut::repack
