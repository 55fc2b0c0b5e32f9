#include "absl/strings/str_split.h"
#include "tests/support/compiler/support.h"
#include "tools/driver/cases/module_text.h"
#include "tools/driver/compile_module.h"

namespace gemcut::cpu {
namespace {

using Shape = ModuleText::Attention;

// The loops of one block, by their assembly, that multiply and add vectors, but for exp, which shifts an exponent in.
std::vector<std::string> ProductLoops(const std::string& assembly) {
  std::vector<std::string> loops;
  for (const std::string& block : std::vector<std::string>(absl::StrSplit(assembly, "\n.LBB"))) {
    const size_t jump = block.find(Cat(".LBB", block.substr(0, block.find(':')), "\n"));
    if (jump != std::string::npos && block.find("vfmadd231ps") < jump && block.find("vpslld\t$23") > jump)
      loops.push_back(block.substr(0, jump));
  }
  return loops;
}

TEST(AttentionLoops, KeepTheirVectorsInRegistersForWideHeads) {
  ModuleText m;
  for (const char* element : {"f32", "f16", "i8", "f8E4M3FN"}) {
    for (const Shape& shape : {Shape{1, 8, 256, 512, element}, Shape{1, 16, 512, 0, element}}) {
      m.Clear();
      const auto heads = [&](int64_t count) { return m.Reshape(m.Input(count * shape.head_size, {1}), count); };
      const Term queries = heads(shape.group);
      const Term keys = heads(1);
      m.Return(Cat(element, " heads of ", shape.head_size), m.Reshape(m.Attend(queries, keys, keys, shape), 0));
    }
  }
  const ArtifactContents contents = SyntheticContents("cases", m.weights());
  for (const char* target : {"avx2", "avx512"}) {
    const ScratchFolder folder;
    ASSERT_OK(CompileModule(*Parse(m.text()), contents,
                            {.targets = Must(FindTargets(target)),
                             .output = folder.path() / "cases.gemcut",
                             .dump_folder = folder.path()}));
    std::vector<std::string> loops;
    for (const auto& file : std::filesystem::directory_iterator(folder.path())) {
      if (file.path().extension() == ".s") loops = ProductLoops(Must(ReadFile(file.path(), 1 << 30)));
    }
    EXPECT_GE(loops.size(), 16) << target;  // Keys and values, for each case.
    for (const std::string& loop : loops) EXPECT_THAT(loop, testing::Not(testing::HasSubstr("(%rsp)"))) << target;
  }
}

}  // namespace
}  // namespace gemcut::cpu
