#include "tools/debug/inspect/verdict.h"

#include "absl/strings/str_format.h"
#include "runtime/platform/status.h"
#include "tools/terminal/format.h"

namespace gemcut::inspect {
namespace {

using nlohmann::json;

std::string Line(const char* label, const std::string& text) {
  return absl::StrFormat("  %-9s %s\n", Cat(label, ":"), text);
}

std::string Headline(const json& fault) {
  const std::string kind = fault["kind"];
  if (kind == "pass") return Cat("the pass ", Shown(fault["pass"]), " changes what the graph computes");
  if (kind == "kernel") return Cat("the kernel ", Shown(fault["kernel"]), " computes something other than its ops");
  if (kind == "against") return "the model's graph differs from the saved tensors";
  if (kind == "barrier")
    return "a barrier is missing: the step gives other results than its dispatches do one at a time";
  if (kind == "artifact") return "the artifact is at fault";
  return fault.contains("overflow") ? "the model overflows its KV cache's type"
                                    : "the model's own graph gives a number that is not finite";
}

std::string Advice(const json& fault) {
  if (fault["kind"] == "pass")
    return Cat("compare the dump of ", Shown(fault["pass"]),
               " with the one before, in --dump-ir or `gemcut inspect --html`");
  if (fault["kind"] == "against")
    return "the saved tensors before this one agree, so look at its weights and at the config";
  if (fault["kind"] == "barrier")
    return "use --device cpu meanwhile, and report this with the output of `gemcut devices`";
  if (fault["kind"] == "artifact") return "`gemcut diff` compares it with its checkpoint";
  if (fault.contains("overflow")) return "compile with --kv f32";
  if (fault["kind"] == "not finite") return "look at the weights that this op reads, or at its inputs with --save";
  if (fault.contains("suspects") && fault["suspects"].size() > 1) return "--profile precise runs each op alone";
  return fault["kind"] == "kernel"
             ? "`gemcut inspect --html` shows its code, and `gemcut inspect --check` finds damaged weights"
             : "";
}

std::string DescribeFault(const json& fault) {
  std::string text = Cat("WRONG: ", Headline(fault), "\n");
  if (fault.contains("cause")) text += Line("cause", fault["cause"]);
  if (fault.contains("value")) {
    text += Line("value", Cat("%", Shown(fault["value"]), fault.contains("op") ? ", from " + Shown(fault["op"]) : "",
                              fault.contains("layer") ? ", in layer " + Shown(fault["layer"]) : ""));
  }
  if (fault.contains("position")) {
    text += Line("where", Cat("position ", Shown(fault["position"]),
                              fault.contains("entry") ? " in " + Shown(fault["entry"]) : "",
                              fault.contains("dispatch") ? ", dispatch " + Shown(fault["dispatch"]) : ""));
  }
  if (fault.contains("error"))
    text += Line("error", Cat(Shown(fault["error"]), " of the row, where the limit is ", Shown(fault["limit"])));
  if (fault.contains("element")) {
    const json& element = fault["element"];
    text += Line("element", Cat(Shown(element["index"]), " of head ", Shown(element["head"]),
                                fault.contains("overflow") ? " of %" + Shown(fault["overflow"]) : "", " is ",
                                Shown(element["actual"]),
                                element.contains("expected") ? ", and should be " + Shown(element["expected"]) : ""));
  }
  if (fault.contains("suspects") && fault["suspects"].size() > 1) {
    std::string ops;
    for (const json& suspect : fault["suspects"]) ops += Cat(ops.empty() ? "" : ", ", Shown(suspect["op"]));
    text += Line("suspects", Cat(ops, ", which are fused"));
  }
  const std::string advice = Advice(fault);
  return advice.empty() ? text : text + Line("next", advice);
}

// The worst of some rows that each have an "error".
const json& WorstOf(const json& rows) {
  return *std::ranges::max_element(
      rows, {}, [](const json& row) { return row["error"].is_number() ? row["error"].get<double>() : INFINITY; });
}

std::string DescribeSuccess(const json& report) {
  std::string text = "RIGHT: no pass and no dispatch changes what the model computes\n";
  if (report["entries"].empty()) {
    text =
        "RIGHT, as far as the logits show: this gemcut makes other dispatches, so the artifact's were not checked one "
        "by one\n";
  }
  for (const json& entry : report["entries"]) {
    const json& worst = WorstOf(entry["dispatches"]);
    text += Line(entry["name"].get<std::string>().c_str(),
                 Cat(entry["dispatches"].size(), " dispatches; the largest error is ", Shown(worst["error"]), ", at ",
                     Shown(worst["name"]), ", where the limit is ", Shown(worst["limit"])));
  }
  text += Line("drift", Cat("rounding moves the results by ", Shown(report["drift"]), " of their size"));
  if (!report.contains("against")) return text;
  const json& worst = WorstOf(report["against"]);
  return text + Line("against", Cat(report["against"].size(), " tensors agree; the largest error is ",
                                    Shown(worst["error"]), ", at %", Shown(worst["value"])));
}

}  // namespace

std::string Shown(const json& value) {
  if (value.is_string()) return value;
  return value.is_number_float() ? absl::StrFormat("%.3g", value.get<double>()) : value.dump();
}

std::string Verdict(const json& report) {
  std::string text =
      report.contains("tower")
          ? Cat("The ", Shown(report["tower"]), " tower, over ", Shown(report["rows"]), " rows of noise,")
          : Cat("Positions ", Shown(report["first_position"]), " to ", report["ids"].size() - 1);
  text += Cat(" on ", Shown(report["device"]), "\n");
  text += report["fault"].is_null() ? DescribeSuccess(report) : DescribeFault(report["fault"]);
  if (!report["same_fingerprint"])
    text += Line("source", "its fingerprint differs, so it is another checkpoint, or another release compiled it");
  if (report.value("edited", false))
    text +=
        Line("graph", "it was edited, and is checked against the edited graph; --unedited takes the checkpoint's own");
  if (report.contains("saved")) text += Line("saved", Cat(Shown(report["saved"]), " tensors"));
  return Printable(text);
}

}  // namespace gemcut::inspect
