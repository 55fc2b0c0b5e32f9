#include "backends/cpu/llvm/machine_code.h"
#include "lld/Common/Driver.h"
#include "llvm/Object/ELFObjectFile.h"
#include "runtime/platform/temporary_folder.h"

LLD_HAS_DRIVER(elf)

namespace gemcut::cpu {
namespace {

// lld reads and writes only files.
absl::StatusOr<std::string> RunLinker(std::string_view object) {
  ASSIGN_OR_RETURN(const auto folder, TemporaryFolder::Create());
  const std::string input = *folder / "kernels.o";
  const std::string output = *folder / "kernels.so";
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
