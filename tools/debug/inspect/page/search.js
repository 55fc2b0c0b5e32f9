// Finds dispatches and lines of IR by any of their words.

const MOST_RESULTS = 200;

function highlighted(text, words) {
  const word = words.find((one) => text.toLowerCase().includes(one));
  if (word === undefined) return text;
  const at = text.toLowerCase().indexOf(word);
  return [text.slice(0, at), html("mark", {}, text.slice(at, at + word.length)), text.slice(at + word.length)];
}

function foundDispatches(matches, words) {
  return model.target.entries.flatMap((entry) =>
    entry.dispatches.flatMap(({ name, module, kernel, bindings }, index) => {
      const weights = bindings.filter(({ space }) => space === "weight").map((binding) => model.target.tensors[binding.index].name);
      if (!matches([name, module, kernel, ...weights, ...bindings.map((binding) => binding.name)].join(" "))) return [];
      const link = html("a", { href: linkTo({ search: null, view: "graph", entry: entry.name, dispatch: index }) }, highlighted(name, words));
      return [[`${entry.name} ${index}`, link, highlighted(kernel, words), html("span", { class: "faint" }, highlighted(weights.join(", "), words))]];
    }));
}

// Each line once, in the stage where it first appears.
function foundLines(matches) {
  const passes = data("passes") ?? { stages: [], lines: [] };
  const left = new Set([...passes.lines.keys()].filter((number) => matches(passes.lines[number])));
  return passes.stages.flatMap(({ name, lines }) => lines.filter((number) => left.delete(number)).map((number) => [name, passes.lines[number].trim()]));
}

function searchView(query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  const matches = (text) => words.every((word) => text.toLowerCase().includes(word));
  const [dispatches, lines] = [foundDispatches(matches, words), foundLines(matches)];
  const title = (rows, what) => html("h2", {}, `${rows.length} ${what}${rows.length > MOST_RESULTS ? `, of which the first ${MOST_RESULTS}` : ""}`);
  const lineRow = ([stage, text]) => {
    const layer = text.match(/^%layer(\d+)\./)?.[1] ?? "outside";
    return [html("a", { href: linkTo({ search: null, view: "passes", stage, layer }) }, stage), html("code", {}, highlighted(shortened(text, 180), words))];
  };
  return [
    title(dispatches, "dispatches"), table(null, dispatches.slice(0, MOST_RESULTS)),
    title(lines, "lines of IR"), table(null, lines.slice(0, MOST_RESULTS).map(lineRow)),
  ];
}
