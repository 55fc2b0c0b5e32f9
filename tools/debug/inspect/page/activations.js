// What the model did with a prompt: its predictions after each layer, its tokens' neighbours, and the size of its values.

const LARGEST_HALF = 65504;

// White space is made visible.
function tokenText(id) {
  const text = data("trace").tokens[id];
  return text ? text.replaceAll(" ", "·").replaceAll("\n", "↵").replaceAll("\t", "→") : `#${id}`;
}

// The number that the address has for `key`, if it is below `count`.
function chosenNumber(key, count, usual = 0) {
  const number = Number(state()[key] ?? usual);
  return Number.isInteger(number) && number >= 0 && number < count ? number : usual;
}

const tokenTabs = (position) => html("nav", {}, data("trace").ids.map((id, at) =>
  html("a", { href: linkTo({ position: at }), "aria-current": at === position }, html("code", {}, tokenText(id)))));

function predictionsView() {
  const { ids, predictions, ranges: layers } = data("trace");
  if (!predictions) return html("p", {}, "This model's output is not logits of one residual stream, so its layers predict nothing alone.");
  const position = chosenNumber("position", ids.length, ids.length - 1);
  const cell = ([id, share]) => html("span", { class: "share", style: `--share: ${100 * share}%` }, html("code", {}, tokenText(id)), ` ${percent(share)}`);
  const row = (positions, at) => [String(layers[at].layer), ...(positions[position].length ? positions[position].map(cell) : ["not finite"])];
  return [
    html("p", {}, "The likeliest tokens after the chosen one, if the model's head read each layer's output. This is the logit lens."),
    tokenTabs(position),
    html("div", { id: "predictions" }, table(["Layer", "Likeliest"], predictions.map(row))),
  ];
}

function nearestView() {
  const { ids, nearest = [] } = data("trace");
  const cell = ([id, cosine]) => html("span", {}, html("code", {}, tokenText(id)), html("span", { class: "faint" }, ` ${cosine?.toFixed(2)}`));
  return [
    html("p", {}, "The tokens whose embeddings have the highest cosine with each of the prompt's."),
    html("div", { id: "nearest" }, table(["Token", "Nearest"], nearest.map((tokens, at) => [html("code", {}, tokenText(ids[at])), ...tokens.map(cell)]))),
  ];
}

function rangesPicture(layers, overflow) {
  const [left, top, width, height] = [56, 12, 720, 280];
  const sizes = layers.flatMap(({ stream, inner }) => [stream.magnitude, inner?.magnitude]).filter((size) => size > 0);
  const [low, high] = [Math.floor(Math.log10(Math.min(1, ...sizes))), Math.ceil(Math.log10(Math.max(LARGEST_HALF, ...sizes)))];
  const x = (at) => left + (width * (at + 0.5)) / layers.length;
  const y = (size) => top + (typeof size === "number" ? height * Math.min(1, (high - Math.log10(size)) / (high - low)) : 0);
  const rule = (size, kind, label) => [
    svg("line", { x1: left, x2: left + width, y1: y(size), y2: y(size), class: kind }),
    svg("text", { x: kind === "limit" ? left + width + 6 : 0, y: y(size) + 4, class: "faint" }, label),
  ];
  const series = (key) => [
    svg("polyline", { class: key, points: layers.flatMap((layer, at) => (layer[key] ? [x(at), y(layer[key].magnitude)] : [])).join(" ") }),
    layers.map(({ [key]: place }, at) => place && svg("circle", { cx: x(at), cy: y(place.magnitude), r: 3, class: key },
      svg("title", {}, `%${place.value}: ${figure(place.magnitude)}`))),
  ];
  const marked = layers.findIndex(({ layer }) => layer === overflow?.layer);
  return svg("svg", { width: left + width + 90, height: top + height + 26, id: "ranges" },
    [...Array(high - low + 1).keys()].map((step) => rule(10 ** (low + step), "group", `1e${low + step}`)),
    rule(LARGEST_HALF, "limit", "f16's limit"),
    layers.map(({ layer }, at) => at % Math.ceil(layers.length / 20) === 0 && svg("text", { x: x(at) - 4, y: top + height + 18, class: "faint" }, String(layer))),
    series("inner"), series("stream"),
    marked >= 0 && svg("circle", { cx: x(marked), cy: y(overflow.magnitude), r: 6, class: "wrong" }));
}

function rangesView() {
  const { ranges: layers, overflow, not_finite: notFinite } = data("trace");
  const where = ({ value, position, magnitude }) => `%${value} reaches ${figure(magnitude)} at position ${position}.`;
  const cells = (place) => (place ? [figure(place.magnitude), html("code", {}, `%${place.value}`)] : []);
  return [
    html("p", {}, "The largest magnitude in each layer: of the residual stream in blue, and of the linears' outputs in orange."),
    html("p", { id: "overflow" }, overflow ? `The first overflow of f16: ${where(overflow)} gemcut keeps values in f32, except in the KV cache.` : "No value passes f16's range."),
    notFinite && html("pre", { class: "fault" }, `The first value that is not finite: ${where(notFinite)}`),
    layers.length > 0 && rangesPicture(layers, overflow ?? notFinite),
    table(["Layer", "Stream", "", "Inside", ""], layers.map(({ layer, stream, inner }) => [String(layer), ...cells(stream), ...cells(inner)])),
  ];
}

function activationsView() {
  if (!data("trace")) return html("p", {}, "To see what the model does with a prompt, inspect its checkpoint with --activations or --prompt.");
  const parts = new Map([["Attention", attentionView], ["Predictions", predictionsView], ["Nearest tokens", nearestView], ["Ranges", rangesView]]);
  const part = parts.has(state().show) ? state().show : "Attention";
  return [tabs([...parts.keys()].map((name) => [name, { show: name }]), part), parts.get(part)()];
}
