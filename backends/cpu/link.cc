#include "backends/cpu/machine_code.h"
#include "lld/Common/Driver.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Object/ELFObjectFile.h"
#include "llvm/Support/FileSystem.h"
#include "runtime/platform/file.h"

LLD_HAS_DRIVER(elf)

namespace gemcut::cpu {
namespace {

// lld reads and writes only files.
absl::StatusOr<std::string> RunLinker(std::string_view object) {
  llvm::SmallString<128> folder;
  if (const std::error_code error = llvm::sys::fs::createUniqueDirectory("gemcut", folder)) {
    return Invalid("cannot make a temporary folder: ", error.message(), "; set TMPDIR to a folder with free space");
  }
  const llvm::scope_exit remover([&] { std::ignore = llvm::sys::fs::remove_directories(folder); });
  const std::string input = std::string(folder) + "/kernels.o";
  const std::string output = std::string(folder) + "/kernels.so";
  RETURN_IF_ERROR(WriteFile(input, AsBytes(object)));

  std::string messages;
  llvm::raw_string_ostream stream(messages);
  const lld::Result result =
      lld::lldMain({"ld.lld", "-shared", "-Bsymbolic", "-z", "defs", "-z", "norelro", "--strip-all", "--threads=1",
                    "--no-mmap-output-file", input.c_str(), "-o", output.c_str()},
                   stream, stream, {{lld::Gnu, &lld::elf::link}});
  if (result.retCode == 0) return ReadFile(output, size_t{1} << 30);
  return absl::InternalError(Cat("cannot link the kernels: ", llvm::StringRef(messages).trim().str(),
                                 "; check that the temporary folder has free space"));
}

}  // namespace

absl::StatusOr<Image> Link(std::string_view object) {
  Image image;
  ASSIGN_OR_RETURN(image.elf, RunLinker(object));
  const auto file = llvm::cantFail(llvm::object::ELF64LEObjectFile::create({image.elf, "kernels"}));
  // The runtime applies no relocations.
  GEMCUT_CHECK(static_cast<const llvm::object::ObjectFile&>(file).dynamic_relocation_sections().empty());
  for (const llvm::object::ELFSymbolRef symbol : file.getDynamicSymbolIterators()) {
    image.addresses[llvm::cantFail(symbol.getName()).str()] = llvm::cantFail(symbol.getAddress());
  }
  return image;
}

}  // namespace gemcut::cpu
