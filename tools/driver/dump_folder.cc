#include "tools/driver/dump_folder.h"

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace gemcut {
namespace {

const char* SummaryOfCode(std::string_view name) {
  if (name.ends_with("shaders.mlir")) return "Every variant of the GPU's kernels, as MLIR";
  if (name.ends_with(".mlir")) return "The CPU's kernels, as MLIR";
  if (name.ends_with(".ll")) return "The same, as LLVM IR";
  if (name.ends_with(".s")) return "The same, as assembly";
  return name.ends_with(".spv") ? "A shader, as SPIR-V, which `spirv-dis` prints" : "A shader, as source for Metal";
}

}  // namespace

absl::StatusOr<DumpFolder> DumpFolder::Open(const std::filesystem::path& folder, const std::filesystem::path& input) {
  DumpFolder dumps;
  if (folder.empty()) return dumps;
  ASSIGN_OR_RETURN(dumps.ledger_, DumpLedger::Open(folder, "dump", {input}));
  for (const char* name : {"index.md", "index.json"}) RETURN_IF_ERROR(dumps.ledger_->CheckMayWrite(name));
  return dumps;
}

absl::Status DumpFolder::Write(std::string_view name, std::string_view summary,
                               llvm::function_ref<void(llvm::raw_ostream&)> print) {
  if (!ledger_) return absl::OkStatus();
  const bool is_nested = name.find('/') != std::string_view::npos;
  const std::string file = is_nested ? std::string(name) : absl::StrFormat("%02d-%s", number_++, name);
  std::string text;
  llvm::raw_string_ostream stream(text);
  print(stream);
  RETURN_IF_ERROR(WriteUnlisted(file, text));
  files_.push_back({{"file", file}, {"summary", summary}});
  return absl::OkStatus();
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

absl::Status DumpFolder::Finish() {
  if (files_.empty()) return absl::OkStatus();
  std::string table =
      "# Stages\n\nA graph's file has the module after the pass that it is named for.\n\n| File | Stage |\n| --- | --- "
      "|\n";
  for (const nlohmann::json& file : files_) {
    const auto name = file["file"].get<std::string>();
    table += Cat("| [", name, "](", name, ") | ", file["summary"].get<std::string>(), " |\n");
  }
  RETURN_IF_ERROR(WriteUnlisted("index.md", table));
  const nlohmann::json index = {{"files", files_}, {"fusions", decisions_}};
  RETURN_IF_ERROR(WriteUnlisted("index.json", index.dump(1, ' ', false, nlohmann::json::error_handler_t::replace)));
  return ledger_->RemoveStale();
}

}  // namespace gemcut
