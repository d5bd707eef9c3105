function confusionMatrix(ranking, matrix) {
  const names = ranking.classes.slice(0, matrix.length);
  const lines = matrix.map((counts, n) => {
    const total = counts.reduce((a, b) => a + b) || 1;
    const tiles = counts.map((count) =>
      el("td", {}, el("span", { style: `--heat:${(100 * count) / total}%` }, count)));
    return el("tr", {}, el("th.text", { scope: "row" }, names[n]), tiles);
  });
  const head = el("tr", {}, el("th", {}, "true ↓ given →"), names.map((name) => el("th", {}, name)));
  return scroller(el("table.heat", {}, head, lines));
}

function reproduction(row) {
  const runs = row.runs.map((run) => `${row.commands[run.command]} --seed ${run.seed}`);
  const text = [...runs, ...board.afterwards].join("\n");
  const block = el("pre", {}, text);
  const copy = () => {
    getSelection().selectAllChildren(block);
    navigator.clipboard?.writeText(text).catch(() => {});
  };
  return [
    el("h3", {}, "Reproduce it"),
    !row.backbone && muted("Every run scores this reference, such as these."),
    block,
    el("button.button", { onclick: copy }, "Copy"),
  ];
}

const described = (kind, name) => Object.hasOwn(board.about[kind], name) && board.about[kind][name];
const openRow = (row) => change({ row: fullName(row) });
// Closing undoes the step that opened the row, unless a link led straight to it.
const closeRow = () => (history.state?.openedRow ? history.back() : change({ row: "" }, "replaceState"));

function showDetails(ranking, row) {
  const dialog = byId("details");
  if (!row) return dialog.close();
  const percent = (value) => value !== null && `${fixed(value)}%`;
  const interval = range(row) ? `95% interval ${range(row).map(fixed).join(" to ")}` : "no interval";
  const facts = definitions([
    ["method", described("method", row.method)],
    ["backbone", described("backbone", row.backbone)],
    [ranking.headings.score, row.score !== null && [el("b", {}, percent(row.score)), `, ${interval}`]],
    ...[...ranking.sideMetrics, "target_train", "source_val"].map((key) => [ranking.headings[key], (key === "leaf_count_error" ? fixed : percent)(row[key])]),
    ["gap closed", row.gap_closed !== null && `${row.gap_closed.toFixed(0)}% of the way to target_supervised`],
    ["cost", row.seconds && `${row.seconds} s on ${row.hardware}; ${row.parameters?.toLocaleString("en")} parameters`],
    ["oracle", row.oracle !== null && el("i.muted", {}, `${percent(row.oracle)}, chosen with test labels`)],
  ]);
  const tests = Object.entries(row.gains).map(([baseline, gain]) =>
    [[baseline, " ", verdictChip(gain.verdict)], gain.text, gain.t, gain.harm]);
  const seeds = row.runs.map((run) =>
    [[run.seed, run.note && el("div.note", {}, run.note)], run.fold, run.step, run.score]);
  dialog.replaceChildren(el("div", {},
    el("div.spread", {},
      el("h2", { id: "details-title" }, fullName(row)),
      el("button.button", { onclick: closeRow }, "Close")),
    el("p.title", {}, ranking.name, [...ranking.caveats, ...row.flags].map((text) => chip(text, "warn"))),
    el("dl", {}, facts),
    tests.length > 0 && [
      el("h3", {}, "Paired tests, with Holm's correction"),
      plainTable({ header: ["against", "gain", "p, t test", "seeds harmed"], rows: tests }),
    ],
    el("div.columns", {},
      el("div", {}, el("h3", {}, "Seeds"),
        plainTable({ header: ["seed", "fold", "step", ranking.headings.score], rows: seeds })),
      row.confusion.length > 0 && el("div", {}, el("h3", {}, `Confusion matrix: ${ranking.segments ? "points" : "scans"} of all seeds`),
        confusionMatrix(ranking, row.confusion))),
    reproduction(row)));
  if (!dialog.open) dialog.showModal();
}
