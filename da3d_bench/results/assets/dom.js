const byId = (id) => document.getElementById(id);
const fixed = (value) => (value === null || value === undefined ? "" : value.toFixed(1));
const label = (row) => (row.options ? `${row.method} [${row.options}]` : row.method);
const fullName = (row) => (row.backbone ? `${label(row)} on ${row.backbone}` : label(row));
const range = (row) => (row.low === null ? null : [row.low, row.high]);
const distinct = (values) => [...new Set(values)];

// Children become text nodes, so no name is ever parsed as markup.
function el(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.className = classes.join(" ").trim();
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== null) node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

const muted = (text) => el("p.muted", {}, text);
const notes = (texts) => texts.map((text) => el("p.note", {}, text));
const chip = (text, tone = "") => el(`span.chip.${tone}`, {}, text);
const TONES = { helps: "helps", harms: "harms", failed: "failed", "no effect": "idle" };
const verdictTone = (verdict) => TONES[verdict] ?? "";
const verdictChip = (verdict) => chip(verdict, verdictTone(verdict));
const card = (title, ...children) => el("section.card", {}, el("h3", {}, title), children);
const heading = (title, control) => el("div.spread", {}, el("h3", {}, title), control);
const scroller = (child) => el("div.scroll", {}, child);

function definitions(pairs) {
  const given = pairs.filter(([, value]) => value);
  return given.flatMap(([term, value]) => [el("dt", {}, term), el("dd", {}, value)]);
}

// The names share one column, which stays in view beside the average while the rest scrolls.
function plainTable({ header, rows, text_columns: names = 1, sections = {} }) {
  const figures = [...header.keys()].slice(names);
  figures.sort((a, b) => (header[b] === "average") - (header[a] === "average"));
  const method = header.indexOf("method") < names ? header.indexOf("method") : -1;
  const main = method < 0 ? names - 1 : method;
  const rank = (cells) => header[0] === "#" && main > 0 && el("span.place", {}, cells[0]);
  const others = (cells) => cells.slice(0, names).filter((cell, n) => cell && n !== main && header[n] !== "#");
  const line = (tag, cells) => el("tr", {},
    el(`${tag}.text.pinned`, {}, el("div", {}, rank(cells),
      el("span", {}, cells[main], tag === "th" && others(cells).length ? ", " : " ", el("span.muted", {}, others(cells).join(", "))))),
    figures.map((n) => el(header[n] === "average" ? `${tag}.score` : tag, {}, cells[n])));
  const section = (text) => text && el("tr.section", {}, el("th", { colspan: figures.length + 1 }, el("span", {}, text)));
  const body = rows.map((cells, n) => [section(sections[n]), line("td", cells)]);
  return scroller(el("table", {}, el("thead", {}, line("th", header)), el("tbody", {}, body)));
}

const tableCard = (table, style = "", ...more) =>
  el(`section.card.figures.${style}`, {}, el("h3", {}, table.title), plainTable(table), table.notes.map(muted), more);
