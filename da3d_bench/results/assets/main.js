function provenance(ranking) {
  const domains = Object.entries(ranking.domains).map(([side, data]) => [side, [
    el("b", {}, data.dataset),
    `: ${data.scans.toLocaleString("en")} scans of ${data.plants.toLocaleString("en")} ${ranking.specimen}s`,
    el("div.muted", {}, data.citation),
    el("div.muted", {}, `Licence: ${data.licence || "not stated"}`),
    el("div.muted", {}, `Fingerprint: ${ranking.fingerprints[side]}`),
  ]]);
  const classes = [ranking.segments ? "Organs" : "Classes", ranking.classes.slice(0, -1).join(", ")];
  return card("Where the data comes from", el("dl", {}, definitions([...domains, classes])));
}

const withCode = (text) => text.split("`").map((part, n) => (n % 2 ? el("code", {}, part) : part));
const said = ([headline, ...rest]) => [el("p.headline", {}, headline), rest.map((text) => el("p", {}, withCode(text)))];
const caveats = (ranking) => ranking.caveats.map((text) => chip(text, "warn"));
const picture = (ranking) => ranking.picture && el("img", { src: ranking.picture, alt: `Clouds of ${ranking.name}` });
const groups = new Map(board.groups.map((name) => [name, board.rankings.filter(({ group }) => group === name)]));

const selectorCard = (table) => tableCard({ ...table, notes: table.notes.slice(1) }, "advised",
  el("p.advice", {}, table.notes[0]),
  el("dl", {}, definitions(table.rows.map(([name]) => [name, name === "last" ? "No selector: keep the last checkpoint" : described("selector", name)]))));

function answerCard({ topic, findings, rows, subject }) {
  const { method, backbone } = rows[subject] ?? {};
  const meanings = definitions([[method, described("method", method)], [backbone, described("backbone", backbone)]]);
  return el("section.card.answer", {}, el("h3.topic", {}, topic), said(findings), el("dl", {}, meanings));
}

function gainsCard({ topic, rows, subject, basis }, position) {
  const key = `backbone${position + 1}`;
  const compared = distinct(rows.filter((row) => row.gains.source_only).map((row) => row.backbone));
  const backbones = compared.length > 1 ? ["", ...compared] : [""];
  const draw = () => forest(rows.filter((row) => [row.backbone, ""].includes(chosen(key, backbones))), "source_only", rows[subject]);
  return el("section.card", {},
    el("p.topic", {}, topic),
    heading("Gain over no adaptation", menu(`Backbone for ${topic}`, key, backbones.map((name) => [name, name || "Backbone"]))),
    live(el("div"), [key], draw), muted(basis));
}

const taskCard = (ranking) => link("a.card.task", ranking.name, picture(ranking),
  el("div.title", {}, el("h3", {}, ranking.name), caveats(ranking)),
  el("p", {}, ranking.summary), el("p.verdict", {}, ranking.findings[0]), muted(ranking.decided));

const overview = () => [
  el("h2", {}, "What should you use?"),
  el("p.lead", {}, "A network learns from labelled 3D scans, and must then work on scans that look different. " +
    "Each method adapts it to those without their labels."),
  el("div.answers", {}, board.answers.map(answerCard)),
  el("p.muted.tally", {}, board.decided),
  el("div.answers.charts", {}, board.answers.map((answer, n) => answer.rows.length > 0 && gainsCard(answer, n))),
  groups.size > 0 && [el("h2.part", {}, "The tasks"),
    el("p.lead", {}, "Each task trains on one kind of scan, before the arrow, and tests on another.")],
  [...groups].map(([name, own]) => [el("h3.group", {}, name), el("div.tasks", {}, own.map(taskCard))]),
];

const allTasks = () => [el("h2", {}, "All tasks, side by side"),
  board.papers.map((table) => tableCard(table)), board.regrets.map(selectorCard)];

function taskPage(ranking) {
  watch(["row"], () => showDetails(ranking, ranking.rows.find((row) => fullName(row) === view.row)));
  return [
    el("div.hero", {},
      el("div", {},
        el("div.title", {}, el("h2", {}, ranking.name), caveats(ranking)), el("p.lead", {}, ranking.summary),
        el("section.card.answer", {}, said(ranking.findings))),
      picture(ranking)),
    ranking.rows.length ? rankedRows(ranking) : [muted(ranking.terms), notes(ranking.notes)],
    ranking.published.map((table) => tableCard(table, "reported")),
    ranking.sideTables.map((table) => tableCard(table)),
    el("div.columns", {}, ranking.regrets.map(selectorCard), provenance(ranking)),
  ];
}

// A board of one task opens on that task.
const pages = new Map(board.rankings.map((ranking) => [ranking.name, () => taskPage(ranking)]));
pages.set("", pages.size === 1 ? [...pages.values()][0] : overview);
if (board.papers.length) pages.set("all-tasks", allTasks);

function navigation(page) {
  const onchange = (event) => (location.hash = address({ page: event.target.value }, { theme: view.theme }));
  const tasks = el("select", { "aria-label": "Task", onchange }, el("option", { value: "" }, "Choose a task…"),
    [...groups].map(([name, own]) => el("optgroup", { label: name },
      own.map(({ name }) => el("option", { value: name, selected: name === page || null }, name)))));
  const tab = (anchor, text) => pages.has(anchor) && link(anchor === page ? "a.current" : "a", anchor, text);
  return [tab("", "Answer"), tab("all-tasks", "All tasks"), board.rankings.length > 1 && tasks];
}

let drawn;
function refresh() {
  readAddress();
  document.documentElement.style.colorScheme = chosen("theme", ["", "light", "dark"]);
  const page = pages.has(view.page) ? view.page : "";
  if (page === drawn) return watchers.forEach((check) => check());
  const choosing = byId("tabs").contains(document.activeElement) && document.activeElement.tagName === "SELECT";
  [drawn, watchers] = [page, []];
  byId("details").close();
  live(byId("tabs"), [], () => navigation(page));
  live(byId("panel"), [], () => el("div", {}, pages.get(page)()));
  if (choosing) byId("tabs").querySelector("select").focus();
  scrollTo(0, 0);
}

byId("theme").onclick = () => {
  const dark = view.theme ? view.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  change({ theme: dark ? "light" : "dark" }, "replaceState");
};
byId("details").onclick = (event) => event.target === event.currentTarget && closeRow();
byId("details").oncancel = closeRow;
byId("notes").append(...notes(board.notes));
byId("legend").append(...definitions(Object.entries(board.legend)));
addEventListener("popstate", refresh);
refresh();
