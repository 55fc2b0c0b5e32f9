#include <array>
#include <fstream>
#include <thread>

#include "runtime/platform/input_log.h"
#include "runtime/platform/kernel_call.h"
#include "runtime/platform/memory.h"
#include "runtime/platform/temporary_folder.h"
#include "runtime/platform/watched_file.h"
#include "runtime/platform/win32.h"
#include "tests/support/testing.h"

// A kernel that does all that System V allows and Windows does not. It skips pages of its stack, keeps its item below
// the stack pointer, and overwrites rsi, rdi and xmm6. It stores the sum of its first three arguments in the fourth.
asm(R"(
  .text
unruly_kernel:
  sub $60000, %rsp
  mov %rdx, -8(%rsp)
  add %rsi, %rdi
  add -8(%rsp), %rdi
  mov %rdi, (%rcx)
  xor %esi, %esi
  pcmpeqd %xmm6, %xmm6
  add $60000, %rsp
  ret
)");
extern "C" const std::byte unruly_kernel[];

namespace gemcut {
namespace {

TEST(Windows, AKernelHasSystemVsArgumentsAndAnyPartOfItsStack) {
  std::thread([] {
    const std::array<void*, 2> bindings = {};
    intptr_t sum = 0;
    CallKernel(unruly_kernel, bindings.data(), static_cast<const void*>(&bindings[1]), 5, &sum);
    EXPECT_EQ(sum, 2 * reinterpret_cast<intptr_t>(bindings.data()) + 8 + 5);
  }).join();
}

TEST(Windows, OnlyCommittedPagesCountAgainstMemory) {
  const auto pages = Must(Pages::ReserveUncommitted(size_t{1} << 40));
  ASSERT_OK(pages->Commit(5000));
  ASSERT_OK(pages->Commit(10'000));
  EXPECT_EQ(pages->data()[9999], std::byte{0});
  MEMORY_BASIC_INFORMATION region = {};
  VirtualQuery(pages->data(), &region, sizeof region);
  EXPECT_EQ(region.State, MEM_COMMIT);
  EXPECT_EQ(region.RegionSize, 3 * 4096);
}

TEST(Windows, ALongPathIsMadeAbsoluteAndPrefixed) {
  const std::wstring name(250, L'a');
  EXPECT_EQ(win32::LongPath(L"C:/x/../b"), LR"(C:\b)");
  EXPECT_EQ(win32::LongPath(L"C:/x/../" + name), LR"(\\?\C:\)" + name);
  EXPECT_EQ(win32::LongPath(L"//host/share/" + name), LR"(\\?\UNC\host\share\)" + name);
  EXPECT_EQ(win32::LongPath(LR"(\\?\C:\)" + name), LR"(\\?\C:\)" + name);
}

TEST(Windows, AFileInUseCanBeNeitherWrittenNorReplaced) {
  const ScratchFolder folder;
  const auto path = folder.Write("in", "old");
  const auto file = Must(WatchedFile::Open(path));
  EXPECT_FALSE(std::ofstream(path).is_open());
  EXPECT_THAT(ErrorOf(WriteFile(path, AsBytes("new"))), testing::HasSubstr("close the program that is using it"));
  EXPECT_THAT(Glob(folder.path(), "*"), testing::ElementsAre(path));
  EXPECT_EQ(Must(ReadFile(path, 10)), "old");
}

TEST(Windows, AbandonedTemporariesGoAndThoseInUseStay) {
  const ScratchFolder folder;
  const auto in_use = Must(AtomicFile::Create(folder.path() / "kept"));
  for (const char* name : {"gemcut-notes.partial", "gemcut-0123abcd.partial", "gemcut-0123abce.partial/inner/file"}) {
    folder.Write(name, "");
  }
  RemoveAbandonedTemporaries(folder.path());
  ASSERT_OK(in_use->Commit());
  EXPECT_THAT(Glob(folder.path(), "*"),
              testing::ElementsAre(folder.path() / "gemcut-notes.partial", folder.path() / "kept"));

  const auto own = Must(TemporaryFolder::Create());
  ASSERT_OK(WriteFile(*own / "file", {}));
  RemoveAbandonedTemporaries(std::filesystem::temp_directory_path());
  EXPECT_TRUE(IsListed(*own / "file"));
}

}  // namespace
}  // namespace gemcut
