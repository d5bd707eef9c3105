const board = JSON.parse(byId("data").textContent);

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

function taskPanel(ranking) {
  const hero = el("div.hero", {},
    el("div", {},
      el("div.title", {}, el("h2", {}, ranking.name), ranking.caveats.map((text) => chip(text, "warn"))),
      el("p", { style: "color:var(--muted)" }, ranking.summary),
      ranking.findings.length > 0 && el("div.findings", {}, ranking.findings.map((text) => el("p", {}, text)))),
    ranking.picture && el("img", { src: ranking.picture, alt: `Source and target clouds of ${ranking.name}` }));
  if (!ranking.rows.length) {
    return [hero, muted(ranking.terms), notes(ranking.notes), ranking.sideTables.map(tableCard),
      ranking.published.map(publishedCard), provenance(ranking)];
  }
  const tables = ranking.sideTables.map(tableCard);
  const rest = el("div.columns", {}, [...tables, provenance(ranking)].map((node) => el("div", {}, node)));
  return [hero, rankedRows(ranking), rest];
}

const pages = board.rankings.map((ranking) => ({ ...ranking, draw: () => taskPanel(ranking) }));
if (board.papers.length) {
  pages.push({ anchor: "all-tasks", name: "All tasks", caveats: [], draw: () => board.papers.map(tableCard) });
}

const tabs = pages.map((page, n) =>
  el("button", { role: "tab", id: `tab-${n}`, "aria-controls": "panel", onclick: () => goTo(n), onkeydown: (event) => {
    const next = { ArrowRight: n + 1, ArrowLeft: n - 1, Home: 0, End: -1 }[event.key];
    if (next === undefined) return;
    event.preventDefault();
    goTo((next + pages.length) % pages.length);
  } }, page.name, page.caveats.length > 0 && el("small", {}, page.caveats.join("; "))));

function show(chosen) {
  tabs.forEach((tab, n) => {
    tab.ariaSelected = n === chosen;
    tab.tabIndex = n === chosen ? 0 : -1;
  });
  byId("panel").setAttribute("aria-labelledby", `tab-${chosen}`);
  byId("panel").replaceChildren(el("div", {}, pages[chosen].draw()));
  tabs[chosen].scrollIntoView({ block: "nearest", inline: "nearest" });
}

function goTo(chosen) {
  history.replaceState(null, "", `#${encodeURIComponent(pages[chosen].anchor)}`);
  show(chosen);
  tabs[chosen].focus();
}

// Without an address, the page opens on the reported task that has the most rows.
function showAddressed() {
  const addressed = pages.findIndex((page) => `#${encodeURIComponent(page.anchor)}` === location.hash);
  const sizes = board.rankings.map((ranking) => ranking.rows.length + (ranking.development ? 0 : 1e6));
  if (pages.length) show(addressed >= 0 ? addressed : Math.max(0, sizes.indexOf(Math.max(...sizes))));
}

byId("theme").onclick = () => {
  const style = document.documentElement.style;
  const dark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = dark ? "light" : "dark";
};
byId("details").onclick = (event) => event.target === event.currentTarget && event.target.close();
byId("tabs").append(...tabs);
byId("notes").append(...notes(board.notes));
byId("legend").append(...definitions(Object.entries(board.legend)));
addEventListener("hashchange", showAddressed);
showAddressed();
