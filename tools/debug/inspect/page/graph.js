// An entry point's dispatches from top to bottom, with an arc for each value. Layers that run the same kernels fold.

const ROW = 27, GROUP_TITLE = 30, ARCS = 84, NODE = 470, OVERLAY = 90;

// Each group has the dispatches of one layer to draw, and for each of those its twins in the layers that it stands for.
function foldedGroups(entry, chosen) {
  const runs = [];
  entry.dispatches.forEach(({ layer }, index) => {
    if (runs.at(-1)?.layer !== layer) runs.push({ layer, indices: [] });
    runs.at(-1).indices.push(index);
  });
  const unfolded = (state().unfold ?? "").split(",");
  const kinds = new Map();
  for (const run of runs) {
    const key = run.layer === null ? run : run.indices.map((index) => entry.dispatches[index].kernel).join(" ");
    kinds.set(key, [...(kinds.get(key) ?? []), run]);
  }
  const groups = [...kinds.values()].flatMap((twins) => {
    const id = String(twins[0].layer);
    const isOpen = twins.length > 1 && unfolded.includes(id);
    const toggle = twins.length > 1 && (isOpen ? unfolded.filter((other) => other !== id) : [...unfolded, id]).join(",");
    if (isOpen) return twins.map((run) => ({ shown: run, twins: [run], toggle, action: "fold" }));
    return [{ shown: twins.find((run) => run.indices.includes(chosen)) ?? twins[0], twins, toggle, action: "unfold" }];
  });
  return groups.sort((a, b) => a.twins[0].indices[0] - b.twins[0].indices[0]);
}

// Pairs of the dispatch that wrote a value and one that reads it.
function edgesOf(entry) {
  const writers = new Map();
  const edges = [];
  entry.dispatches.forEach(({ bindings }, index) => {
    const held = bindings.filter(({ space }) => space === "buffer" || space === "cache");
    for (const { space, index: number, written } of held) {
      if (!written && writers.has(space + number)) edges.push([writers.get(space + number), index]);
      if (written) writers.set(space + number, index);
    }
  });
  return edges;
}

// Of a drawn dispatch and its twins: their time together, and their worst error.
function overlaysOf(entry, indices) {
  const rows = (kind) => indices.map((index) => overlay(kind, entry, index)).filter(Boolean);
  const badness = ({ error, limit }) => (typeof error === "number" ? error / limit : Infinity);
  const [timed, checked] = [rows("timings"), rows("errors")];
  const worst = checked.length > 0 && checked.reduce((a, b) => (badness(b) > badness(a) ? b : a));
  return {
    seconds: timed.length > 0 ? timed.reduce((sum, { seconds }) => sum + seconds, 0) : null,
    error: worst ? { text: figure(worst.error), isWrong: badness(worst) > 1 } : null,
  };
}

function nodeShapes(entry, { index, y, seconds, error }, chosen, times) {
  const { kernel, name } = entry.dispatches[index];
  const label = shortened(name, 38);
  const box = { x: ARCS, y: y + 2, width: NODE, height: ROW - 4, rx: 5, class: `${colourOf(kernel)} ${index === chosen ? "chosen" : ""}` };
  const left = ARCS + NODE + 10;
  const barWidth = (OVERLAY * seconds) / times.longest;
  const errorLeft = left + (seconds === null ? 0 : OVERLAY + 56);
  return [
    svg("a", { href: linkTo({ entry: entry.name, dispatch: index }), class: "node" },
      svg("title", {}, `${name}\n${kernel}`),
      svg("rect", box),
      svg("text", { x: ARCS + 8, y: y + 18 }, label),
      svg("text", { x: ARCS + NODE - 8, y: y + 18, "text-anchor": "end", class: "faint" }, shortened(kernel, 60 - label.length))),
    seconds !== null && [
      svg("rect", { x: left, y: y + 7, width: barWidth, height: ROW - 14, rx: 2, class: "time" }),
      svg("text", { x: left + barWidth + 5, y: y + 18, class: "faint" }, percent(seconds / times.total)),
    ],
    error && [
      svg("circle", { cx: errorLeft + 5, cy: y + ROW / 2, r: 5, class: error.isWrong ? "wrong" : "right" }),
      svg("text", { x: errorLeft + 15, y: y + 18, class: error.isWrong ? "wrong" : "faint" }, error.text),
    ],
  ];
}

function groupShapes({ shown, twins, toggle, action }, top, bottom, width) {
  const layers = twins.map(({ layer }) => layer);
  const title = twins.length === 1 ? `Layer ${shown.layer}` : `${twins.length} layers: ${shortened(ranges(layers), 48)}`;
  return [
    svg("rect", { x: 1, y: top + 4, width: width - 2, height: bottom - top, rx: 8, class: "group" }),
    svg("text", { x: ARCS, y: top + 22, "font-weight": "bold", class: "title" }, title),
    toggle !== false && svg("a", { href: linkTo({ unfold: toggle }) },
      svg("text", { x: ARCS + NODE, y: top + 22, "text-anchor": "end", class: "link" }, action)),
  ];
}

function graphView(entry, chosen) {
  const width = ARCS + NODE + 20 + (model.timings ? OVERLAY + 56 : 0) + (model.errors ? 90 : 0);
  const nodes = [], frames = [];
  const rowOf = new Map();
  let y = 0;
  for (const group of foldedGroups(entry, chosen)) {
    const top = y;
    if (group.shown.layer !== null) y += GROUP_TITLE;
    group.shown.indices.forEach((index, i) => {
      const twins = group.twins.map(({ indices }) => indices[i]);
      for (const twin of twins) rowOf.set(twin, y + ROW / 2);
      nodes.push({ index, y, ...overlaysOf(entry, twins) });
      y += ROW;
    });
    if (group.shown.layer !== null) frames.push(groupShapes(group, top, y, width));
    y += 8;
  }
  const seconds = nodes.map((node) => node.seconds ?? 0);
  const times = { longest: Math.max(...seconds, 1e-12), total: seconds.reduce((a, b) => a + b, 1e-12) };
  // A value that one folded layer hands to the next would run upwards, and is left out.
  const arcs = new Map();
  for (const [writer, reader] of edgesOf(entry)) {
    const [from, to] = [rowOf.get(writer), rowOf.get(reader)];
    const out = ARCS - Math.min(ARCS + 10, 7 * Math.sqrt((to - from) / 4));
    const path = `M${ARCS} ${from + 3}C${out} ${from + 3} ${out} ${to - 3} ${ARCS} ${to - 3}`;
    if (from < to) arcs.set(path, arcs.get(path) || writer === chosen || reader === chosen);
  }
  return [
    html("div", { class: "bar" }, entryTabs(), html("span", { class: "faint" }, `${entry.dispatches.length} dispatches. Choose one to see its code.`)),
    model.errors?.fault && html("pre", { class: "fault" }, String(model.errors.verdict)),
    svg("svg", { width, height: y + 4, id: "graph" }, frames,
      [...arcs].map(([d, isChosen]) => svg("path", { d, class: isChosen ? "edge chosen" : "edge" })),
      nodes.map((node) => nodeShapes(entry, node, chosen, times))),
  ];
}
