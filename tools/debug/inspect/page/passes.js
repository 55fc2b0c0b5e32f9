// The graph after each pass, and its differences from the graph before.

const MOST_LINES = 3000;

// The numbers of a stage's lines that belong to the entry point and the layer: a number, "outside" or "all".
function linesOf(stage, entryName, layer) {
  const texts = data("passes").lines;
  const kept = [];
  let [inEntry, inGroup, isKept] = [false, false, false];
  for (const number of stage.lines) {
    const text = texts[number];
    if (text.startsWith("  func.func ")) inEntry = text.startsWith(`  func.func @${entryName}(`);
    if (!inEntry || !text.startsWith("    ")) continue;
    if (!inGroup) {
      const layers = [...text.split(" = ")[0].matchAll(/%layer(\d+)\./g)].map((match) => match[1]);
      isKept = layer === "all" || (layers.length === 0 ? layer === "outside" : layers.includes(layer));
    }
    inGroup = text.endsWith("gemcut.fused {") || (inGroup && !text.startsWith("    }"));
    if (isKept) kept.push(number);
  }
  return kept;
}

// Triples of a mark, a class and a line. Nearly every line is unique, so the longest rising run of places is a best match.
function differences(before, after) {
  const key = (number) => data("passes").lines[number].trim();
  const places = new Map(before.map((number, at) => [key(number), at]));
  const tails = [];
  after.forEach((number, at) => {
    const place = places.get(key(number));
    if (place === undefined) return;
    let [low, high] = [0, tails.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (tails[middle].place < place) low = middle + 1;
      else high = middle;
    }
    tails[low] = { place, at, previous: tails[low - 1] };
  });
  const matches = [{ place: before.length, at: after.length }];
  for (let match = tails.at(-1); match; match = match.previous) matches.push(match);
  const lines = [];
  let [nextBefore, nextAfter] = [0, 0];
  for (const { place, at } of matches.reverse()) {
    for (; nextBefore < place; ++nextBefore) lines.push(["-", "removed", before[nextBefore]]);
    for (; nextAfter < at; ++nextAfter) lines.push(["+", "added", after[nextAfter]]);
    if (at < after.length) lines.push([" ", "same", after[at]]);
    [nextBefore, nextAfter] = [place + 1, at + 1];
  }
  return lines;
}

function layerMenu(layer) {
  const choices = [...Array(model.layers).keys()].map((number) => [String(number), `Layer ${number}`]);
  choices.push(["outside", "Outside the layers"], ["all", "All"]);
  const options = choices.map(([value, label]) => html("option", { value, selected: value === layer }, label));
  const menu = html("select", { "aria-label": "Layer" }, options);
  menu.onchange = () => location.assign(linkTo({ layer: menu.value }));
  return menu;
}

function passesView(entry) {
  const passes = data("passes");
  if (!passes) return html("p", {}, "An artifact keeps no IR. Inspect its checkpoint to see the passes.");
  const fault = model.errors?.fault;
  const at = Math.max(0, passes.stages.findIndex(({ name }) => name === (state().stage ?? fault?.pass)));
  const stage = passes.stages[at];
  const layer = state().layer ?? String(fault?.layer ?? 0);
  const [before, after] = [passes.stages[at - 1] ?? stage, stage].map((one) => linesOf(one, entry.name, layer));
  const lines = differences(before, after);
  const count = (kind) => lines.filter((line) => line[1] === kind).length;
  const hidesTypes = state().types !== "on";
  const draw = ([mark, kind, number]) => {
    const text = passes.lines[number].slice(3);
    return html("div", { class: kind }, mark, hidesTypes ? text.replace(/ : .*/, "").replace(/ \{gemcut\.layer = \d+\}/, "") : text);
  };
  return [
    tabs(passes.stages.map(({ name }) => [name, { stage: name }]), stage.name),
    html("div", { class: "bar" }, entryTabs(), layerMenu(layer),
      html("a", { href: linkTo({ types: hidesTypes ? "on" : null }) }, hidesTypes ? "Show types" : "Hide types"),
      html("span", { id: "changes" }, `${stage.summary}: ${count("removed")} lines removed, ${count("added")} added`)),
    html("pre", { id: "differences" }, lines.slice(0, MOST_LINES).map(draw)),
    lines.length > MOST_LINES && html("p", {}, `Only the first ${MOST_LINES} of ${lines.length} lines are shown. Choose a layer.`),
  ];
}
