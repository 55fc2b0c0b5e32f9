// Each head's attention weights, as a heat map and as its strongest edges between tokens.

const CELL = 22, TOKEN_ROOM = 110, MOST_EDGES = 32;

// One layer's, as [head][query][key]. They are stored as 16-bit fractions, by query, head and key.
function attentionWeights({ heads, weights }) {
  const count = data("trace").ids.length;
  const stored = new DataView(Uint8Array.from(atob(weights), (letter) => letter.charCodeAt(0)).buffer);
  const at = (head, query, key) => Math.round((stored.getUint16(2 * ((query * heads + head) * count + key), true) / 65535) * 1e5) / 1e5;
  const each = (length, make) => Array.from({ length }, (_, i) => make(i));
  return each(heads, (head) => each(count, (query) => each(count, (key) => at(head, query, key))));
}

// The first token can only attend to itself.
function strongestEdges(weights) {
  const edges = weights.flatMap((row, query) => row.map((weight, key) => ({ query, key, weight })));
  return edges.filter(({ query, key, weight }) => weight > 0 && query + key > 0).sort((a, b) => b.weight - a.weight).slice(0, MOST_EDGES);
}

function thumbnail(weights, head, isChosen) {
  const canvas = html("canvas", { width: weights.length, height: weights.length });
  const pen = canvas.getContext("2d");
  pen.fillStyle = getComputedStyle(document.body).getPropertyValue("--accent");
  weights.forEach((row, query) => row.forEach((weight, key) => {
    pen.globalAlpha = Math.sqrt(weight);
    pen.fillRect(key, query, 1, 1);
  }));
  return html("a", { href: linkTo({ head }), title: `Head ${head}`, "aria-current": isChosen }, canvas);
}

function heatMap(weights, labels) {
  const size = TOKEN_ROOM + CELL * labels.length;
  const place = (at) => TOKEN_ROOM + CELL * at;
  const cell = (weight, query, key) => weight > 0 &&
    svg("rect", { x: place(key), y: place(query), width: CELL - 1, height: CELL - 1, class: "link", opacity: Math.sqrt(weight) },
      svg("title", {}, `${labels[query]} → ${labels[key]}: ${percent(weight)}`));
  return svg("svg", { width: size, height: size, id: "heat" },
    labels.map((label, at) => [
      svg("text", { x: TOKEN_ROOM - 6, y: place(at) + 15, "text-anchor": "end" }, label),
      svg("text", { transform: `translate(${place(at) + 15} ${TOKEN_ROOM - 6}) rotate(-90)` }, label),
    ]),
    weights.map((row, query) => row.map((weight, key) => cell(weight, query, key))));
}

function edgesPicture(edges, labels) {
  const [left, right] = [TOKEN_ROOM, TOKEN_ROOM + 160];
  const y = (at) => TOKEN_ROOM + CELL * at + 11;
  return svg("svg", { width: right + TOKEN_ROOM, height: y(labels.length), id: "edges" },
    svg("text", { x: left - 6, y: y(-1), "text-anchor": "end", class: "faint" }, "query"),
    svg("text", { x: right + 6, y: y(-1), class: "faint" }, "key"),
    labels.map((label, at) => [
      svg("text", { x: left - 6, y: y(at) + 4, "text-anchor": "end" }, label),
      svg("text", { x: right + 6, y: y(at) + 4 }, label),
    ]),
    edges.map(({ query, key, weight }) => svg("line", { x1: left, y1: y(query), x2: right, y2: y(key), "stroke-width": 0.5 + 4 * weight, class: "stream" },
      svg("title", {}, percent(weight)))));
}

function exportAttention() {
  const { ids, tokens, attention } = data("trace");
  const layers = attention.map((layer) => ({
    layer: layer.layer,
    heads: attentionWeights(layer).map((weights) => ({ weights, edges: strongestEdges(weights) })),
  }));
  const text = JSON.stringify({ ids, tokens: ids.map((id) => tokens[id] ?? null), layers });
  html("a", { href: URL.createObjectURL(new Blob([text], { type: "application/json" })), download: "attention.json" }).click();
}

function attentionView() {
  const { ids, attention } = data("trace");
  if (attention.length === 0) return html("p", {}, "This graph has no attention.");
  const at = chosenNumber("depth", attention.length);
  const heads = attentionWeights(attention[at]);
  const head = chosenNumber("head", heads.length);
  const labels = ids.map((id) => shortened(tokenText(id), 14));
  const menu = html("select", { "aria-label": "Layer" }, attention.map(({ layer }, value) => html("option", { value, selected: value === at }, `Layer ${layer}`)));
  menu.onchange = () => location.assign(linkTo({ depth: menu.value }));
  const button = html("button", {}, "Export as JSON");
  button.onclick = exportAttention;
  return [
    html("div", { class: "bar" }, menu, button),
    html("nav", { id: "heads" }, heads.map((weights, number) => thumbnail(weights, number, number === head))),
    html("h2", {}, `Head ${head}: each row is a query, and each column a key that it reads`),
    html("div", { class: "bar" }, heatMap(heads[head], labels), edgesPicture(strongestEdges(heads[head]), labels)),
  ];
}
