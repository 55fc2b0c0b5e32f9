#include "tools/debug/inspect/page.h"

#include <unordered_map>

#include "absl/strings/str_replace.h"
#include "frontend/checkpoint/json_file.h"
#include "tools/debug/inspect/description.h"
#include "tools/debug/inspect/listings.h"
#include "tools/debug/inspect/page_text.h"

namespace gemcut::inspect {
namespace {

using nlohmann::json;

std::vector<std::string_view> LinesOf(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    lines.push_back(text.substr(0, text.find('\n')));
    text.remove_prefix(std::min(lines.back().size() + 1, text.size()));
  }
  return lines;
}

// A dump breaks a long line after a comma, or before its types or attributes.
std::vector<std::string> UnwrappedLines(std::string_view text) {
  std::vector<std::string> lines = {""};
  for (const std::string_view line : LinesOf(text)) {
    const std::string_view words = line.substr(std::min(line.find_first_not_of(' '), line.size()));
    const bool continues = lines.back().ends_with(',') || words.starts_with(": ") || words.starts_with("-> ") ||
                           words.starts_with("attributes ");
    if (continues) {
      lines.back() += Cat(" ", words);
    } else {
      lines.emplace_back(line);
    }
  }
  return lines;
}

// Stages share most of their lines, so each is stored once. Locations only repeat the names, and are left out.
class LineTable {
 public:
  json Add(std::string_view text) {
    std::vector<int> numbers;
    for (const std::string& line : UnwrappedLines(text.substr(0, text.find("\n}")))) {
      const std::string kept = line.substr(0, line.rfind(" loc("));
      const auto [known, is_new] = numbers_.try_emplace(kept, lines_.size());
      if (is_new) lines_.push_back(kept);
      numbers.push_back(known->second);
    }
    return numbers;
  }

  const std::vector<std::string>& lines() const { return lines_; }

 private:
  std::unordered_map<std::string, int> numbers_;
  std::vector<std::string> lines_;
};

// The name of the function that starts on this line of MLIR, LLVM IR or assembly, or nothing.
std::string FunctionAt(std::string_view line) {
  if (line.starts_with("\t.type\t")) return std::string(line.substr(7, line.find(',') - 7));
  if (!line.starts_with("  func.func ") && !line.starts_with("  gpu.module ") && !line.starts_with("define "))
    return "";
  std::string_view name = line.substr(line.find('@') + 1);
  if (name.starts_with('"')) name.remove_prefix(1);
  return std::string(name.substr(0, name.find_first_of("\"( ")));
}

json ByFunction(std::string_view text) {
  std::map<std::string, std::string> functions;
  std::string* current = nullptr;
  for (const std::string_view line : LinesOf(text)) {
    if (const std::string name = FunctionAt(line); !name.empty()) current = &functions[name];
    if (current != nullptr) current->append(line).push_back('\n');
    if (line == "}" || line == "  }" || line.starts_with("\t.size\t")) current = nullptr;
  }
  return functions;
}

const char* LanguageOf(std::string_view file) {
  if (file.ends_with("kernels.mlir")) return "Kernel MLIR";
  if (file.ends_with("shaders.mlir")) return "Shader MLIR";
  if (file.ends_with(".ll")) return "LLVM IR";
  return file.ends_with(".s") ? "Assembly" : nullptr;
}

// Inside a script element, only a "<" can end the text.
std::string DataElement(const std::string& id, const json& value) {
  return Cat(R"(<script type="application/json" id=")", id, R"(">)",
             absl::StrReplaceAll(ToText(value), {{"<", "\\u003c"}}), "</script>\n");
}

absl::StatusOr<json> ReadIndex(const std::filesystem::path& folder) {
  ASSIGN_OR_RETURN(const auto file, MappedFile::Open(folder / "index.json"));
  return json::parse(AsText(file->bytes()));
}

bool HasKernelsOf(const json& reported, const json& entry) {
  const auto is_same = [](const json& a, const json& b) { return a.contains("kernel") && a["kernel"] == b["kernel"]; };
  return reported.contains("name") && reported["name"] == entry["name"] && reported.contains("dispatches") &&
         std::ranges::equal(reported["dispatches"], entry["dispatches"], is_same);
}

}  // namespace

Page::Page(json model) : model_(std::move(model)) {
  model_["fusions"] = FusionsOfKernels(model_);
  model_["target"] = std::move(model_["targets"].front());
  model_.erase("targets");
}

absl::StatusOr<json> ReadFusions(const std::filesystem::path& folder) {
  ASSIGN_OR_RETURN(const json index, ReadIndex(folder));
  return FoldFusions(index["fusions"]);
}

absl::StatusOr<std::filesystem::path> FirstGraphIn(const std::filesystem::path& folder) {
  ASSIGN_OR_RETURN(const json index, ReadIndex(folder));
  return folder / index["files"].front()["file"].get<std::string>();
}

absl::Status Page::AddDump(const std::filesystem::path& folder) {
  ASSIGN_OR_RETURN(const json index, ReadIndex(folder));
  model_["fusions"] = FoldFusions(index["fusions"]);
  LineTable table;
  for (const json& entry : index["files"]) {
    const std::filesystem::path path = folder / entry["file"].get<std::string>();
    if (path.extension() == ".spv") continue;
    ASSIGN_OR_RETURN(const auto file, MappedFile::Open(path));
    const std::string_view text = AsText(file->bytes());
    if (path.extension() == ".metal") {
      code_["Metal"][path.stem().string()] = text;
    } else if (const char* language = LanguageOf(path.string())) {
      code_[language] = ByFunction(text);
    } else {
      passes_["stages"].push_back(
          {{"name", path.stem().string().substr(3)}, {"summary", entry["summary"]}, {"lines", table.Add(text)}});
    }
  }
  passes_["lines"] = table.lines();
  return absl::OkStatus();
}

void Page::AddSources(const Artifact& artifact) {
  const schema::Target& target = *artifact.manifest().targets()->Get(0);
  if (target.device()->string_view() != "metal" || target.shaders() == nullptr) return;
  for (const schema::Shader* shader : *target.shaders()) {
    code_["Metal"][shader->name()->str()] =
        AsText(artifact.Read(*target.shader_code()).subspan(shader->offset(), shader->size()));
  }
}

absl::Status Page::AddOverlay(const std::string& kind, const std::filesystem::path& path) {
  ASSIGN_OR_RETURN(json report, ReadJsonFile(path));
  const bool is_timings = kind == "timings";
  const std::string remedy =
      Cat("; write it with `gemcut ", is_timings ? "profile" : "verify", " --json`, for the same model and flags");
  if (!report.contains(is_timings ? "ceilings" : "fault") || !report.contains("entries") ||
      !report["entries"].is_array()) {
    return Invalid(path, " holds no ", kind, remedy);
  }
  for (const json& reported : report["entries"]) {
    const json& entries = model_["target"]["entries"];
    if (std::ranges::none_of(entries, [&](const json& entry) { return HasKernelsOf(reported, entry); })) {
      return Invalid(path, " is of other dispatches than this model's", remedy);
    }
  }
  model_[kind] = std::move(report);
  return absl::OkStatus();
}

// Only the model is parsed when the page opens. The rest waits until it is looked at.
std::string Page::Html() const {
  json model = model_;
  std::string later;
  for (const auto& [language, functions] : code_.items()) {
    for (const auto& [name, text] : functions.items()) {
      const std::string id = Cat("code", model["code"].size());
      model["code"].push_back({{"language", language}, {"name", name}, {"id", id}});
      later += DataElement(id, text);
    }
  }
  const std::string data =
      DataElement("model", model) + DataElement("passes", passes_) + DataElement("trace", trace_) + later;
  return absl::StrReplaceAll(kPageMarkup,
                             {{"/*STYLES*/", kPageStyles}, {"<!--DATA-->", data}, {"/*SCRIPTS*/", kPageScripts}});
}

}  // namespace gemcut::inspect
