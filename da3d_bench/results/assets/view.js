// The address holds the whole view, as in #task?filter=dann&sort=-gain, so links and Back work.
const board = JSON.parse(byId("data").textContent);
const view = {};
let watchers = [];

function address(changes = {}, from = view) {
  const { page = "", ...rest } = { ...from, ...changes };
  const query = String(new URLSearchParams(Object.entries(rest).filter(([, value]) => value)));
  return `#${encodeURIComponent(page)}${query && `?${query}`}`;
}

function readAddress() {
  const [page, query] = location.hash.slice(1).split("?");
  for (const key of Object.keys(view)) delete view[key];
  Object.assign(view, Object.fromEntries(new URLSearchParams(`${query ?? ""}&page=${page}`)));
}

function change(changes, how = "pushState") {
  history[how]({ openedRow: Boolean(changes.row) }, "", address(changes));
  refresh();
}

// Calls `update` now, and again whenever one of these parts of the view changes.
function watch(keys, update) {
  let seen;
  const check = () => {
    const now = JSON.stringify(keys.map((key) => view[key]));
    if (now !== seen) update((seen = now));
  };
  watchers.push(check);
  check();
}

function live(node, keys, draw) {
  watch(keys, () => node.replaceChildren(...el("div", {}, draw()).childNodes));
  return node;
}

const chosen = (key, values) => (values.includes(view[key]) ? view[key] : values[0]);

// `choices` are pairs of a value and its text. The first is the default.
function menu(name, key, choices) {
  const onchange = () => change({ [key]: node.selectedIndex ? node.value : "" });
  const node = el("select", { "aria-label": name, onchange, hidden: choices.length < 2 || null },
    choices.map(([value, text]) => el("option", { value }, text)));
  watch([key], () => (node.value = chosen(key, choices.map(([value]) => value))));
  return node;
}

function link(selector, page, ...children) {
  const node = el(selector, {}, children);
  watch(["theme"], () => (node.href = address({ page }, { theme: view.theme })));
  return node;
}
