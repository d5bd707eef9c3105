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
  node.append(...children.flat(3).filter((child) => child || child === 0));
  return node;
}

const muted = (text) => el("p.muted", {}, text);
const notes = (texts) => texts.map((text) => el("p.note", {}, text));
const chip = (text, tone = "") => el(`span.chip.${tone}`, {}, text);
const verdictTone = (verdict) => (["helps", "harms", "failed"].includes(verdict) ? verdict : "");
const verdictChip = (verdict) => chip(verdict, verdictTone(verdict));
const card = (title, ...children) => el("section.card", {}, el("h3", {}, title), children);
const scroller = (child) => el("div.scroll", {}, child);

function definitions(pairs) {
  const given = pairs.filter(([, value]) => value);
  return given.flatMap(([term, value]) => [el("dt", {}, term), el("dd", {}, value)]);
}

function menu(name, choices, onchange) {
  const options = choices.map(([value, text]) => el("option", { value }, text));
  return el("select", { "aria-label": name, onchange }, options);
}

function plainTable({ header, rows, text_columns = 1, sections = {} }) {
  const line = (tag, cells) =>
    el("tr", {}, cells.map((cell, n) => el(n < text_columns ? `${tag}.text` : tag, {}, cell)));
  const heading = (text) => text && el("tr.section", {}, el("th", { colspan: header.length }, text));
  const body = rows.map((cells, n) => [heading(sections[n]), line("td", cells)]);
  return scroller(el("table", {}, el("thead", {}, line("th", header)), el("tbody", {}, body)));
}

function tableCard(table) {
  const node = card(table.title, plainTable(table), table.notes.map(muted));
  node.classList.add("figures");
  return node;
}

function publishedCard(table) {
  const node = tableCard(table);
  node.classList.add("reported");
  return node;
}
