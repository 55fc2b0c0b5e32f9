#include "tools/debug/inspect/comparison.h"

#include <set>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "runtime/platform/sizes.h"
#include "runtime/platform/status.h"
#include "tools/debug/inspect/dispatch_names.h"
#include "tools/debug/inspect/verdict.h"
#include "tools/terminal/format.h"

namespace gemcut::inspect {
namespace {

using nlohmann::json;
using Facts = std::map<std::string, json>;

Facts ModelFacts(const json& model) {
  Facts facts;
  for (const char* key : {"family", "fingerprint", "edited", "layers", "hidden_size", "vocabulary", "context",
                          "assistant", "towers", "defaults", "compiler"})
    facts[key] = model[key];
  for (const json& target : model["targets"]) {
    const std::string cpu = target["cpu"];
    facts["targets"].push_back(Cat(target["device"].get<std::string>(), cpu.empty() ? "" : " ", cpu));
  }
  return facts;
}

Facts ProfileFacts(const json& model) {
  Facts facts;
  for (const auto& [key, value] : model["profile"].items()) {
    for (const auto& [inner, choice] : value.items()) facts[value.is_object() ? Cat(key, ".", inner) : key] = choice;
  }
  return facts;
}

Facts EncodingFacts(const json& model) {
  Facts facts;
  for (const json& tensor : model["targets"].front()["tensors"]) {
    std::string name = tensor["name"];
    if (name.ends_with(".rounded")) name.resize(name.rfind('.'));
    facts[name] = tensor["encoding"];
  }
  return facts;
}

Facts DispatchFacts(const json& model) {
  std::map<std::string, int64_t> counts;
  for (const json& entry : model["targets"].front()["entries"]) {
    for (const json& dispatch : entry["dispatches"]) {
      ++counts[entry["name"]];
      ++counts[Cat(entry["name"].get<std::string>(), ": ", KindOfKernel(dispatch["kernel"]))];
    }
  }
  return {counts.begin(), counts.end()};
}

Facts MemoryFacts(const json& model) { return model["targets"].front()["memory"]; }

json Differences(Facts a, Facts b) {
  for (const auto& [name, value] : b) a.try_emplace(name);
  json differences = json::array();
  for (const auto& [name, value] : a) {
    if (value != b[name]) differences.push_back({{"name", name}, {"a", value}, {"b", b[name]}});
  }
  return differences;
}

std::string Change(const json& row, bool is_bytes = false) {
  const auto side = [&](const json& value) {
    return value.is_null() ? "none" : is_bytes ? FormatBytes(value) : Shown(value);
  };
  return Cat(side(row["a"]), " -> ", side(row["b"]));
}

std::string EncodingLines(const json& rows) {
  std::map<std::string, std::vector<std::string>> by_change;
  for (const json& row : rows) by_change[Change(row)].push_back(row["name"]);
  std::string lines;
  for (const auto& [change, names] : by_change)
    lines +=
        Cat("  ", change, ": ", names.size() == 1 ? "" : Cat(names.size(), " tensors, such as "), names.front(), "\n");
  return lines;
}

std::string ValueLines(const json& values) {
  if (values.contains("skipped")) return Cat("values: not compared, as ", Shown(values["skipped"]), "\n");
  const json& first = values["first"];
  std::string text = Cat("values: ", Shown(values["compared"]), " have a name in both");
  if (first.is_null()) {
    text += ", and they agree\n";
  } else {
    text += Cat("\n  the first that differs is %", Shown(first["value"]), ", at position ", Shown(first["position"]),
                " in ", Shown(first["entry"]), ", by ", Shown(first["error"]), " of its row\n");
  }
  if (first.contains("element")) {
    const json& element = first["element"];
    text += Cat("  its element ", Shown(element["index"]), " of head ", Shown(element["head"]), " is ",
                Shown(element["expected"]), " -> ", Shown(element["actual"]), "\n");
  }
  for (const auto& [entry, error] : values["outputs"].items()) {
    if (error != 0) text += Cat("  the output of ", entry, " differs by ", Shown(error), " of its size\n");
  }
  return text;
}

}  // namespace

json CompareModels(const json& a, const json& b) {
  return {{"model", Differences(ModelFacts(a), ModelFacts(b))},
          {"profile", Differences(ProfileFacts(a), ProfileFacts(b))},
          {"encodings", Differences(EncodingFacts(a), EncodingFacts(b))},
          {"dispatches", Differences(DispatchFacts(a), DispatchFacts(b))},
          {"memory", Differences(MemoryFacts(a), MemoryFacts(b))}};
}

std::string DescribeComparison(const json& comparison) {
  std::string text;
  for (const std::string section : {"model", "profile", "encodings", "dispatches", "memory"}) {
    const json& rows = comparison[section];
    text += Cat(section, rows.empty() ? ": the same\n" : ":\n");
    if (section == "encodings") {
      text += EncodingLines(rows);
      continue;
    }
    for (const json& row : rows)
      text += Cat("  ", Shown(row["name"]), ": ", Change(row, section == "memory" && row["name"] != "context"), "\n");
  }
  return Printable(text + ValueLines(comparison["values"]));
}

}  // namespace gemcut::inspect
