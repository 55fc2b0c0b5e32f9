#include "tools/compile/dump_folder.h"

#include "absl/strings/str_format.h"
#include "runtime/artifact/format.h"
#include "runtime/platform/shared_files.h"

namespace gemcut {
namespace {

constexpr size_t kMostIndexBytes = size_t{64} << 20;

const char* SummaryOfCode(std::string_view name) {
  if (name.ends_with("shaders.mlir")) return "Every variant of the GPU's kernels, as MLIR";
  if (name.ends_with(".mlir")) return "The CPU's kernels, as MLIR";
  if (name.ends_with(".ll")) return "The same, as LLVM IR";
  if (name.ends_with(".s")) return "The same, as assembly";
  return name.ends_with(".spv") ? "A shader, as SPIR-V, which `spirv-dis` prints" : "A shader, as source for Metal";
}

}  // namespace

// Those are known by their checksums, so a dump that was edited by hand stays.
DumpFolder::DumpFolder(std::filesystem::path folder) : folder_(std::move(folder)) {
  if (folder_.empty()) return;
  const auto index =
      nlohmann::json::parse(ReadFile(folder_ / "index.json", kMostIndexBytes).value_or(""), nullptr, false);
  if (!index.is_object()) return;
  for (const nlohmann::json& file : index.value("files", nlohmann::json())) {
    if (!file.contains("file") || !file.contains("checksum") || !file["file"].is_string()) continue;
    const std::filesystem::path name = file["file"].get<std::string>();
    if (name.is_absolute() || llvm::is_contained(name, "..")) continue;
    const auto old = MappedFile::Open(folder_ / name);
    std::error_code ignored;
    if (old.ok() && file["checksum"] == Checksum((*old)->bytes())) std::filesystem::remove(folder_ / name, ignored);
  }
}

absl::Status DumpFolder::Write(std::string_view name, std::string_view summary,
                               llvm::function_ref<void(llvm::raw_ostream&)> print) {
  if (folder_.empty()) return absl::OkStatus();
  const bool is_nested = name.find('/') != std::string_view::npos;
  const std::string file = is_nested ? std::string(name) : absl::StrFormat("%02d-%s", number_++, name);
  RETURN_IF_ERROR(MakeFolder((folder_ / file).parent_path()));
  std::string text;
  llvm::raw_string_ostream stream(text);
  print(stream);
  files_.push_back({{"file", file}, {"summary", summary}, {"checksum", Checksum(AsBytes(text))}});
  return WriteFile(folder_ / file, AsBytes(text));
}

Dump DumpFolder::ForKernels(const std::string& prefix) {
  return [this, prefix](std::string_view name, llvm::function_ref<void(llvm::raw_ostream&)> print) {
    return Write(WithPrefix(prefix, name), SummaryOfCode(name), print);
  };
}

// A pattern may be tried on one op several times.
void DumpFolder::Note(const Decision& decision) {
  const auto& [entry, pass, value, fused, text] = decision;
  if (!noted_.insert(absl::StrJoin({entry, pass, value, text}, "\n")).second) return;
  decisions_.push_back({{"entry", entry}, {"pass", pass}, {"value", value}, {"fused", fused}, {"text", text}});
}

absl::Status DumpFolder::WriteIndex() const {
  if (files_.empty()) return absl::OkStatus();
  std::string table =
      "# Stages\n\nA graph's file has the module after the pass that it is named for.\n\n| File | Stage |\n| --- | --- "
      "|\n";
  for (const nlohmann::json& file : files_) {
    const auto name = file["file"].get<std::string>();
    table += Cat("| [", name, "](", name, ") | ", file["summary"].get<std::string>(), " |\n");
  }
  RETURN_IF_ERROR(WriteFile(folder_ / "index.md", AsBytes(table)));
  const nlohmann::json index = {{"files", files_}, {"fusions", decisions_}};
  return WriteFile(folder_ / "index.json",
                   AsBytes(index.dump(1, ' ', false, nlohmann::json::error_handler_t::replace)));
}

}  // namespace gemcut
