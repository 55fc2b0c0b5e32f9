// What fused, and why the other candidates did not.

function fusionsView() {
  const row = ({ fused, value, entries, layers, text }) => [
    html("span", { class: fused ? "added" : "removed" }, fused ? "fused" : "declined"),
    html("code", {}, value),
    layers,
    entries.join(", "),
    text,
  ];
  const section = (pass) => [
    html("h2", {}, pass),
    table(["", "Values", "Layers", "In", "What, or why not"], model.fusions.filter((fusion) => fusion.pass === pass).map(row)),
  ];
  const passes = [...new Set(model.fusions.map(({ pass }) => pass))];
  return passes.length === 0 ? html("p", {}, "No kernel has more than one op.") : passes.map(section);
}
