function columnsOf(ranking) {
  const scores = ranking.rows.flatMap((row) => range(row) ?? (row.score === null ? [] : [row.score]));
  const place = axis([...scores, ...ranking.rows.map((row) => row.score ?? 100), 100], [0, 100]);
  const gain = (row) => row.gains.source_only;
  const under = (content) => el("span.narrow", {}, content);
  const number = (key, style) =>
    ({ title: ranking.headings[key], style, value: (row) => row[key], draw: (row) => fixed(row[key]) });
  return [
    { title: "#", style: "text", ascending: true, value: (row) => row.rank,
      draw: (row) => row.rank && (row.near_best
        ? el("span.place.near", { title: "The best, or cannot be told from it" }, `${row.rank}*`)
        : el("span.place", {}, row.rank)) },
    { title: "method", style: "text", ascending: true, value: label,
      draw: (row) => [el("button.name", {}, label(row)), row.flags.map((flag) => [chip(flag, "warn"), " "]),
        under(row.backbone)] },
    { title: "backbone", style: "text.wide", ascending: true, value: (row) => row.backbone,
      draw: (row) => row.backbone },
    { ...number("score", "score"), draw: (row) => [fixed(row.score), under(row.interval)] },
    { title: "95% interval", style: "text.wide", value: (row) => row.low,
      draw: (row) => row.score !== null && el("span.range", {},
        whisker(place, row.score, range(row), el("i.rail")), el("span.muted", {}, row.interval)) },
    { title: "gain over source_only", style: "gain", value: (row) => gain(row)?.mean,
      draw: (row) => [gain(row)?.text, row.verdict !== "reference" && under(verdictChip(row.verdict))] },
    { title: "verdict", style: "text.wide", ascending: true, value: (row) => row.verdict,
      draw: (row) => row.verdict !== "reference" && verdictChip(row.verdict) },
    { ...number("gap_closed", "extra"),
      draw: (row) => row.gap_closed !== null && `${Math.round(row.gap_closed)}%` },
    ...ranking.sideMetrics.map((metric) => number(metric, "extra")),
    { ...number("seeds", "extra"), draw: (row) => row.seeds },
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

// The table and the charts, which all follow one filter.
function rankedRows(ranking) {
  const columns = columnsOf(ranking).filter((column) =>
    column.style !== "extra" || ranking.rows.some((row) => column.value(row) !== null));
  const order = { column: columns[0], ascending: true };
  const body = el("tbody");
  const charts = el("div.columns");
  const count = el("span.muted", { role: "status" });
  const search = el("input", { type: "search", placeholder: "Filter methods", "aria-label": "Filter methods", oninput: draw });
  const backbones = distinct(ranking.rows.map((row) => row.backbone)).filter(Boolean);
  const backbone = menu("Backbone", [["", "All backbones"], ...backbones.map((name) => [name, name])], draw);
  backbone.hidden = backbones.length < 2;
  const heads = columns.map((column) => {
    const onclick = () => {
      order.ascending = order.column === column ? !order.ascending : Boolean(column.ascending);
      order.column = column;
      draw();
    };
    return el(`th.${column.style}`, { scope: "col" }, el("button", { onclick }, column.title));
  });

  function line(row) {
    const attributes = { "data-method": row.method, onclick: () => showDetails(ranking, row) };
    const cells = columns.map((column) => el(`td.${column.style}`, {}, column.draw(row)));
    return el(row.reference ? "tr.reference" : "tr", attributes, cells);
  }

  function draw() {
    const words = search.value.toLowerCase().split(/\s+/);
    const rows = ranking.rows.filter((row) =>
      (!backbone.value || row.backbone === backbone.value || !row.backbone) &&
      words.every((word) => `${label(row)} ${row.backbone}`.toLowerCase().includes(word)));
    const part = (reference) =>
      sorted(rows.filter((row) => row.reference === reference), order.column, order.ascending).map(line);
    const references = part(true);
    const divider = el("tr.section", {}, el("th", { colspan: columns.length }, "References, never ranked"));
    body.replaceChildren(...part(false), ...(references.length ? [divider, ...references] : []));
    heads.forEach((head, n) => {
      head.ariaSort = columns[n] !== order.column ? null : order.ascending ? "ascending" : "descending";
    });
    count.textContent = rows.length < ranking.rows.length ? `${rows.length} of ${ranking.rows.length} rows` : "";
    const trained = rows.filter((row) => row.backbone);
    if (!trained.length) return charts.replaceChildren();
    const cards = [forest(ranking, trained), heatMap(ranking, trained), costChart(ranking, trained)];
    const onTheLeft = trained.length > 8 ? 1 : 2;
    charts.replaceChildren(el("div", {}, cards.slice(0, onTheLeft)), el("div", {}, cards.slice(onTheLeft)));
  }

  draw();
  return [
    el("section.card", {},
      el("div.spread", {}, el("span.muted", {}, ranking.terms), el("div.filters", {}, count, search, backbone)),
      scroller(el("table", { id: "ranking" }, el("thead", {}, el("tr", {}, heads)), body)),
      muted("* The best, or cannot be told from it. Open a row for its seeds, tests, confusion matrix and command."),
      notes(ranking.notes)),
    ranking.published.map(publishedCard),
    charts,
  ];
}
