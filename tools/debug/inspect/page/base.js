// What every view needs. Text from a model enters the page only as text nodes and attribute values.

const parsed = new Map();
function data(id) {
  if (!parsed.has(id)) parsed.set(id, JSON.parse(document.getElementById(id).textContent));
  return parsed.get(id);
}
const model = data("model");

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) {
    if (child !== null && child !== false && child !== undefined) element.append(child);
  }
  return element;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// All state is in the address, so that any view can be linked to.
const state = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
function linkTo(changes) {
  const kept = Object.entries({ ...state(), ...changes }).filter(([, value]) => value !== null);
  return "#" + new URLSearchParams(kept);
}

// `choices` are pairs of a label and the changes of state that choose it.
function tabs(choices, current) {
  const tab = ([label, changes]) => html("a", { href: linkTo(changes), "aria-current": label === current }, label);
  return html("nav", {}, choices.map(tab));
}

function table(header, rows) {
  const line = (tag, cells) => html("tr", {}, cells.map((cell) => html(tag, {}, cell)));
  return html("table", {}, header && line("th", header), rows.map((cells) => line("td", cells)));
}

function currentEntry() {
  const entries = model.target.entries;
  const name = state().entry ?? model.errors?.fault?.entry;
  return entries.find((entry) => entry.name === name) ?? entries[0];
}
const entryTabs = () =>
  tabs(model.target.entries.map(({ name }) => [name, { entry: name, dispatch: null }]), currentEntry().name);

// A dispatch's row in the "timings" or the "errors", if the page has them.
const overlay = (kind, entry, index) => model[kind]?.entries.find(({ name }) => name === entry.name)?.dispatches[index];

function colourOf(kernel) {
  if (kernel.includes("linear")) return "linear";
  return kernel.includes("attention") ? "attention" : "rows";
}

function bytes(count) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(count, 1)) / 3));
  return `${(count / 1000 ** power).toFixed(power === 0 ? 0 : 1)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}
const figure = (value) => (typeof value === "number" ? value.toExponential(1) : String(value));
const percent = (share) => (typeof share === "number" ? `${(100 * share).toFixed(share < 0.1 ? 1 : 0)}%` : "unknown");
const shortened = (text, most) => (text.length > most ? text.slice(0, most - 1) + "…" : text);

// "0–4, 6" for ascending numbers.
function ranges(numbers) {
  const starts = numbers.filter((number) => !numbers.includes(number - 1));
  const ends = numbers.filter((number) => !numbers.includes(number + 1));
  return starts.map((start, i) => (start === ends[i] ? start : `${start}–${ends[i]}`)).join(", ");
}
