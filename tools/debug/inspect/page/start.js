// Draws whatever the address asks for. This script comes last.

const VIEWS = new Map([["graph", graphView], ["passes", passesView], ["fusions", fusionsView], ["memory", memoryView], ["activations", activationsView]]);
const element = (id) => document.getElementById(id);
const show = (id, content) => element(id).replaceChildren(...html("div", {}, content).childNodes);

function draw() {
  const { search = "", dispatch } = state();
  const view = VIEWS.has(state().view) ? state().view : "graph";
  const entry = currentEntry();
  const isAtFault = location.hash === "" && model.errors?.fault?.entry === entry.name;
  const chosen = Number(dispatch ?? (isAtFault ? model.errors.fault.dispatch : NaN));
  const isSearching = search.trim() !== "";
  const label = (name) => name[0].toUpperCase() + name.slice(1);
  show("views", [...tabs([...VIEWS.keys()].map((name) => [label(name), { view: name, search: null }]), !isSearching && label(view)).childNodes]);
  if (element("search").value !== search) element("search").value = search;
  show("main", isSearching ? searchView(search) : VIEWS.get(view)(entry, chosen));
  const hasPanel = !isSearching && (view === "graph" || view === "memory") && chosen in entry.dispatches;
  show("side", hasPanel && dispatchPanel(entry, chosen));
  document.querySelector("main rect.chosen")?.scrollIntoView({ block: "nearest", inline: "nearest" });
}

const { device, cpu } = model.target;
document.title = `${model.name} · gemcut`;
element("name").textContent = model.name;
element("facts").textContent = [model.family, `${model.layers} layers`, `${device} ${cpu}`.trim(), `profile ${model.profile?.name}`,
  ...(model.random_weights ? ["random weights"] : []), ...(model.edited ? ["edited graph"] : [])].join(" · ");
element("search").oninput = (event) => location.replace(linkTo({ search: event.target.value || null }));
addEventListener("hashchange", draw);
draw();
document.body.dataset.readyAfter = Math.round(performance.now());
