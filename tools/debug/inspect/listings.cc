#include "tools/debug/inspect/listings.h"

#include <set>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "ir/dialect/layer_names.h"
#include "runtime/platform/sizes.h"
#include "tools/terminal/format.h"

namespace gemcut::inspect {
namespace {

using nlohmann::json;
using Cells = std::vector<std::string>;

std::string InColumns(const std::vector<Cells>& rows) {
  std::vector<size_t> widths(rows.front().size());
  for (const Cells& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const Cells& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i)
      line += absl::StrFormat("  %-*s", i + 1 == row.size() ? 0 : widths[i], row[i]);
    text += absl::StrReplaceAll(Printable(line), {{"\n", " "}}) + "\n";
  }
  return text;
}

std::string TitleOfTarget(const json& target) {
  const std::string device = target["device"], cpu = target["cpu"];
  return Printable(cpu.empty() ? device : Cat(device, " (", cpu, ")"));
}

// Formats the numbers as in "0-4, 6".
std::string Ranges(const std::set<int64_t>& numbers) {
  std::vector<std::string> ranges;
  for (const int64_t first : numbers) {
    if (numbers.contains(first - 1)) continue;
    int64_t last = first;
    while (numbers.contains(last + 1)) ++last;
    ranges.push_back(first == last ? Cat(first) : Cat(first, "-", last));
  }
  return absl::StrJoin(ranges, ", ");
}

std::string WithoutLayers(const std::string& names) {
  Cells parts = absl::StrSplit(names, ", ");
  for (std::string& name : parts) {
    if (ir::LayerOfValue(name)) name = Cat("layer*", name.substr(std::min(name.find('.'), name.size())));
  }
  return absl::StrJoin(parts, ", ");
}

}  // namespace

std::string ListTensors(const json& model) {
  const auto list = [](const json& tensors) {
    std::vector<Cells> rows = {{"Name", "Encoding", "Shape", "Size"}};
    for (const json& tensor : tensors) {
      const std::string shape = absl::StrJoin(tensor["shape"].get<std::vector<int64_t>>(), "x");
      rows.push_back({tensor["name"], tensor["encoding"], shape, FormatBytes(tensor["bytes"])});
    }
    return InColumns(rows);
  };
  if (model.contains("tensors")) return "\nTensors\n" + list(model["tensors"]);
  std::string text;
  for (const json& target : model["targets"])
    text += Cat("\nTensors of ", TitleOfTarget(target), "\n", list(target["tensors"]));
  return text;
}

std::string ListDispatches(const json& model) {
  std::string text;
  for (const json& target : model["targets"]) {
    for (const json& entry : target["entries"]) {
      std::vector<Cells> rows = {{"#", "Device", "Kernel", "Computes"}};
      for (const json& dispatch : entry["dispatches"])
        rows.push_back({Cat(rows.size() - 1), dispatch["device"], dispatch["kernel"], dispatch["name"]});
      text += Cat("\nDispatches of ", Printable(entry["name"].get<std::string>()), " on ", TitleOfTarget(target), "\n",
                  InColumns(rows));
    }
  }
  return text;
}

json FoldFusions(const json& decisions) {
  struct Places {
    std::set<int64_t> layers;
    Cells entries;
  };
  json folded = json::array();
  std::map<json, Places> places;
  for (const json& decision : decisions) {
    const std::string value = decision["value"], entry = decision["entry"];
    const json key = {{"pass", decision["pass"]},
                      {"fused", decision["fused"]},
                      {"value", WithoutLayers(value)},
                      {"text", decision["text"]}};
    if (!places.contains(key)) folded.push_back(key);
    Places& where = places[key];
    if (const auto layer = ir::LayerOfValue(value.substr(value.rfind(' ') + 1))) where.layers.insert(*layer);
    if (std::ranges::count(where.entries, entry) == 0) where.entries.push_back(entry);
  }
  for (json& fusion : folded) {
    const Places& where = places[fusion];
    fusion["layers"] = Ranges(where.layers);
    fusion["entries"] = where.entries;
  }
  return folded;
}

json FusionsOfKernels(const json& model) {
  json decisions = json::array();
  for (const json& entry : model["targets"].front()["entries"]) {
    for (const json& dispatch : entry["dispatches"]) {
      const std::string kernel = dispatch["kernel"];
      if (kernel.find('.') == std::string::npos) continue;
      decisions.push_back({{"entry", entry["name"]},
                           {"pass", "kernels"},
                           {"fused", true},
                           {"value", dispatch["name"]},
                           {"text", absl::StrReplaceAll(kernel, {{".", ", "}})}});
    }
  }
  return FoldFusions(decisions);
}

std::string ListFusions(const json& folded) {
  Cells passes;
  for (const json& fusion : folded) {
    if (std::ranges::count(passes, fusion["pass"].get<std::string>()) == 0) passes.push_back(fusion["pass"]);
  }
  std::string text;
  for (const std::string& pass : passes) {
    text += Cat("\n", pass, "\n");
    for (const bool fused : {true, false}) {
      for (const json& fusion : folded) {
        if (fusion["pass"] != pass || fusion["fused"] != fused) continue;
        const std::string value = fusion["value"], layers = fusion["layers"];
        const std::string where =
            Cat(absl::StrJoin(fusion["entries"].get<Cells>(), ", "), layers.empty() ? "" : "; layers ", layers);
        text += InColumns({{fused ? "fused   " : "declined", Cat(value, value.empty() ? "" : " ", "(", where,
                                                                 "): ", fusion["text"].get<std::string>())}});
      }
    }
  }
  return text;
}

}  // namespace gemcut::inspect
