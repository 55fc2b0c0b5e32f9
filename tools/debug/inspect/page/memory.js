// The memory plan: each buffer is a band, and each value a box from the dispatch that writes it to the last that reads it.

const STEP_WIDTH = 14, LABELS = 150;

function lifetimes(entry) {
  const held = new Map();
  const values = [];
  entry.dispatches.forEach(({ bindings, kernel }, at) => {
    for (const { space, index, written, name } of bindings) {
      if (space !== "buffer") continue;
      if (written) values.push({ buffer: index, name, kernel, first: at });
      if (written) held.set(index, values.at(-1));
      held.get(index).last = at;
    }
  });
  return values;
}

function totalsPicture() {
  const { weights, kv_cache: cache, step, total, context } = model.target.memory;
  const parts = [["Weights", weights, "linear"], ["KV cache", cache, "attention"], ["A step's values", step, "rows"]];
  const bar = ([label, size, colour], i) => [
    svg("text", { x: 0, y: 24 * i + 16 }, label),
    svg("rect", { x: LABELS, y: 24 * i + 2, width: Math.max(1, (520 * size) / total), height: 20, class: `${colour} held` }),
    svg("text", { x: LABELS + (520 * size) / total + 8, y: 24 * i + 16, class: "faint" }, bytes(size)),
  ];
  return [html("h2", {}, `${bytes(total)} for a context of ${context} tokens`), svg("svg", { width: 780, height: 76 }, parts.map(bar))];
}

function memoryView(entry, chosen) {
  const keys = model.target.memory.context;
  const rows = entry.kind === "prefill" || entry.kind === "embed" ? Math.min(512, keys) : 1;
  const sizes = entry.buffers.map((buffer) => (buffer.rows === "all" ? rows : 1) * (buffer.bytes_per_row + keys * buffer.bytes_per_key));
  const total = sizes.reduce((a, b) => a + b, 0);
  const tops = [24];
  for (const size of sizes) tops.push(tops.at(-1) + 18 + (260 * size) / total);
  const box = ({ buffer, name, kernel, first, last }) =>
    svg("a", { href: linkTo({ dispatch: first }) }, svg("title", {}, `%${name}`),
      svg("rect", {
        x: LABELS + first * STEP_WIDTH, y: tops[buffer], width: (last - first + 1) * STEP_WIDTH - 1,
        height: tops[buffer + 1] - tops[buffer] - 3, class: `${colourOf(kernel)} ${first === chosen ? "chosen" : "held"}`,
      }));
  const startOfLayer = ({ layer }, at) => layer !== null && layer !== entry.dispatches[at - 1]?.layer &&
    svg("text", { x: LABELS + at * STEP_WIDTH, y: 14, class: "faint" }, `|${layer}`);
  return [
    totalsPicture(),
    html("h2", {}, `${sizes.length} buffers, of ${bytes(total)} for ${rows} ${rows === 1 ? "row" : "rows"}`),
    entryTabs(),
    svg("svg", { width: LABELS + entry.dispatches.length * STEP_WIDTH + 20, height: tops.at(-1), id: "plan" },
      svg("text", { x: 0, y: 14, class: "faint" }, "Layer"),
      entry.dispatches.map(startOfLayer),
      sizes.map((size, i) => svg("text", { x: 0, y: tops[i] + 12 }, `${i}: ${bytes(size)}`)),
      lifetimes(entry).map(box)),
  ];
}
