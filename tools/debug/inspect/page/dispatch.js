// The side panel: one dispatch, its figures and its code.

function kernelBody(kernel) {
  const passes = data("passes");
  if (!passes) return null;
  const lines = passes.stages.at(-1).lines.map((number) => passes.lines[number]);
  const first = lines.findIndex((line) => line.startsWith(`  func.func private @${kernel}(`));
  const end = lines.findIndex((line, i) => i > first && line.startsWith("  }"));
  return first < 0 ? null : lines.slice(first, end + 1).map((line) => line.slice(2)).join("\n");
}

// By language: the kernel's function, with those that it calls, or each of its shaders.
function listingsOf(kernel) {
  const all = model.code ?? [];
  const listings = new Map();
  const body = kernelBody(kernel);
  if (body) listings.set("Ops", [["", () => body]]);
  for (const { language, name, id } of all) {
    if (name !== `kernel.${kernel}` && !name.startsWith(`${kernel}-`)) continue;
    if (!listings.has(language)) listings.set(language, []);
    listings.get(language).push([name, () => data(id)]);
    if (!name.startsWith("kernel.")) continue;
    const words = new Set(data(id).split(/[^\w.]+/));
    const called = all.filter((other) => other.language === language && other.name !== name && words.has(other.name));
    listings.get(language).push(...called.map((other) => [other.name, () => data(other.id)]));
  }
  return listings;
}

function codeOf(kernel) {
  const listings = listingsOf(kernel);
  if (listings.size === 0) return html("p", { class: "faint" }, "An artifact keeps no text of this kernel. Inspect its checkpoint to see that.");
  const language = listings.has(state().code) ? state().code : listings.keys().next().value;
  const parts = listings.get(language);
  const [name, text] = parts.find(([part]) => part === state().part) ?? parts[0];
  const short = (part) => (part.startsWith(`${kernel}-`) ? part.slice(kernel.length + 1) : part);
  return [
    tabs([...listings.keys()].map((label) => [label, { code: label }]), language),
    parts.length > 1 && tabs(parts.map(([part]) => [short(part), { part }]), short(name)),
    html("pre", { id: "code" }, text()),
  ];
}

function figuresOf(entry, index) {
  const [timed, checked] = [overlay("timings", entry, index), overlay("errors", entry, index)];
  const rows = [];
  if (timed) {
    rows.push(["Time", `${((1e3 * timed.seconds) / timed.runs).toFixed(3)} ms a step`]);
    rows.push(["Of the bandwidth", percent(timed.share_of_bandwidth)]);
    if (timed.multiply_adds) rows.push(["Of the arithmetic peak", percent(timed.share_of_peak)]);
  }
  if (checked) rows.push(["Error", `${figure(checked.error)}, where the limit is ${figure(checked.limit)}`]);
  return rows;
}

function dispatchPanel(entry, index) {
  const dispatch = entry.dispatches[index];
  const values = dispatch.bindings.filter(({ space }) => space !== "page table");
  const row = ({ name, type, space, index: number, written }) => [
    written ? "writes" : "reads",
    html("code", {}, name && `%${name}`),
    html("code", { class: "faint" }, type.replaceAll(/[!#]gemcut\./g, "")),
    space === "buffer" ? `buffer\u00a0${number}` : space,
  ];
  return [
    html("h2", {}, `Dispatch ${index}: ${dispatch.name} `, html("a", { href: linkTo({ dispatch: null }), title: "Close" }, "×")),
    table(null, [["Kernel", `${dispatch.kernel}, on ${dispatch.device}`], ["Module", dispatch.module], ...figuresOf(entry, index)]),
    html("h2", {}, "Values"),
    table(null, values.map(row)),
    html("h2", {}, "Code"),
    codeOf(dispatch.kernel),
  ];
}
