function columnsOf(ranking) {
  const scores = ranking.rows.flatMap((row) => range(row) ?? (row.score === null ? [] : [row.score]));
  const place = axis([...scores, ...ranking.rows.map((row) => row.score ?? 100), 100], [0, 100]);
  const gain = (row) => row.gains.source_only;
  const under = (content) => el("span.narrow", {}, content);
  const number = (key, style) =>
    ({ key, title: ranking.headings[key], style, value: (row) => row[key], draw: (row) => fixed(row[key]) });
  return [
    { key: "rank", title: "#", style: "text", ascending: true, value: (row) => row.rank,
      draw: (row) => row.rank && el(row.starred ? "span.place.near" : "span.place", {}, row.rank, row.starred && "*") },
    { key: "method", title: "method", style: "text.method", ascending: true, value: label,
      draw: (row) => [el("button.name", {}, label(row)), row.flags.map((flag) => [chip(flag, "warn"), " "]),
        under(row.backbone)] },
    { key: "backbone", title: "backbone", style: "text.wide", ascending: true, value: (row) => row.backbone,
      draw: (row) => row.backbone },
    { ...number("score", "score"), draw: (row) => [fixed(row.score), under(row.interval)] },
    { key: "interval", title: "95% interval", style: "text.wide", value: (row) => row.low,
      draw: (row) => row.score !== null && el("span.range", {},
        whisker(place, row.score, range(row), el("i.rail")), el("span.muted", {}, row.interval)) },
    { key: "gain", title: "gain over source_only", style: "gain", value: (row) => gain(row)?.mean,
      draw: (row) => [gain(row)?.text, row.verdict !== "reference" && under(verdictChip(row.verdict))] },
    { key: "verdict", title: "verdict", style: "text.wide", ascending: true, value: (row) => row.verdict,
      draw: (row) => row.verdict !== "reference" && verdictChip(row.verdict) },
    { ...number("gap_closed", "extra"),
      draw: (row) => row.gap_closed !== null && `${Math.round(row.gap_closed)}%` },
    ...ranking.sideMetrics.map((metric) => number(metric, "extra")),
    { ...number("seeds", "extra"), draw: (row) => row.seeds },
    { ...number("seconds", "extra"), title: "time (s)", ascending: true },
    number("oracle", "oracle.wide"),
  ];
}

function sorted(rows, column, ascending) {
  const absent = (value) => value === null || value === undefined;
  return [...rows].sort((first, second) => {
    const [a, b] = [column.value(first), column.value(second)];
    if (absent(a) || absent(b)) return absent(a) - absent(b) || second.score - first.score;
    return (typeof a === "string" ? a.localeCompare(b) : a - b) * (ascending ? 1 : -1);
  });
}

// The charts and the table, which all follow one filter.
function rankedRows(ranking) {
  const FILTERS = ["filter", "backbone"];
  const backbones = ["", ...distinct(ranking.rows.map((row) => row.backbone)).filter(Boolean)];
  const shown = () => {
    const words = (view.filter ?? "").toLowerCase().split(/\s+/);
    const backbone = chosen("backbone", backbones);
    return ranking.rows.filter((row) => (!backbone || row.backbone === backbone || !row.backbone) &&
      words.every((word) => `${label(row)} ${row.backbone}`.toLowerCase().includes(word)));
  };
  const trained = () => shown().filter((row) => row.backbone);
  // A search is one step for Back, however many letters it has.
  const oninput = () => change({ filter: search.value }, view.filter ? "replaceState" : "pushState");
  const search = el("input", { type: "search", placeholder: "Filter methods", "aria-label": "Filter methods", oninput });
  watch(["filter"], () => (search.value = view.filter ?? ""));
  const count = live(el("span.muted", { role: "status" }), FILTERS, () =>
    shown().length < ranking.rows.length && `${shown().length} of ${ranking.rows.length} rows`);

  const baselines = distinct(["source_only", ...ranking.rows.flatMap((row) => Object.keys(row.gains))]);
  const costs = ["seconds", "parameters"];
  const gains = el("section.card", {},
    heading("What each method gains", menu("Baseline", "baseline", baselines.map((name) => [name, `over ${name}`]))),
    live(el("div"), [...FILTERS, "baseline"], () => forest(trained(), chosen("baseline", baselines), null)));
  const spending = el("section.card.costs", {},
    heading("What the best rows cost", menu("Cost", "cost", costs.map((name) => [name, `in ${name}`]))),
    live(el("div"), [...FILTERS, "cost"], () => costChart(ranking, trained(), chosen("cost", costs))));
  return [
    el("div.spread.toolbar", {}, el("span.muted", {}, ranking.terms, " ", ranking.decided),
      el("div.filters", {}, count, search, backbones.length > 2 &&
        menu("Backbone", "backbone", backbones.map((name) => [name, name || "All backbones"])))),
    el("div.columns", {}, gains, spending),
    card("Every row", rankingTable(ranking, shown, FILTERS),
      muted(`${board.star} Open a row for its seeds, tests, confusion matrix and command.`), notes(ranking.notes)),
    live(el("div"), FILTERS, () => heatMap(ranking, trained())),
  ];
}

// The view's `sort` is a column's key, with a minus sign for descending order.
function rankingTable(ranking, shown, filters) {
  const columns = columnsOf(ranking).filter((column) =>
    column.style !== "extra" || ranking.rows.some((row) => column.value(row) !== null));
  const order = () => chosen("sort", columns.flatMap(({ key }) => [key, `-${key}`]));
  const heads = columns.map(({ key, title, style, ascending }) => {
    const [first, second] = ascending ? [key, `-${key}`] : [`-${key}`, key];
    const onclick = () => change({ sort: order() === first ? second : first });
    const head = el(`th.${style}`, { scope: "col" }, el("button", { onclick }, title));
    watch(["sort"], () => (head.ariaSort = order() === key ? "ascending" : order() === `-${key}` ? "descending" : null));
    return head;
  });
  const line = (row) => el(row.reference ? "tr.reference" : "tr", { "data-method": row.method, onclick: () => openRow(row) },
    columns.map((column) => el(`td.${column.style}`, {}, column.draw(row))));
  const body = live(el("tbody"), [...filters, "sort"], () => {
    const column = columns.find(({ key }) => key === order().replace(/^-/, ""));
    const part = (reference) => sorted(shown().filter((row) => row.reference === reference), column, order() === column.key).map(line);
    const references = part(true);
    const divider = el("tr.section", {}, el("th", { colspan: columns.length }, "References, never ranked"));
    return [part(false), references.length > 0 && divider, references];
  });
  return scroller(el("table", { id: "ranking" }, el("thead", {}, el("tr", {}, heads)), body));
}
