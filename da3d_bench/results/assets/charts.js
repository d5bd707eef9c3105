// Gives a value's place from 0 to 100 on an axis that just holds the values.
function axis(values, limit) {
  const low = Math.max(Math.min(...values), limit[0]);
  const high = Math.max(Math.min(Math.max(...values), limit[1]), low + 1);
  const step = [1, 2, 5, 10, 20, 25, 50].find((size) => high - low <= 5 * size) ?? 50;
  const place = (value) => (100 * (value - low)) / (high - low);
  const first = Math.ceil(low / step);
  place.ticks = Array.from({ length: Math.floor(high / step) - first + 1 }, (_, n) => (first + n) * step);
  return place;
}

// An interval that runs off the axis ends in a point.
function whisker(place, value, range, backdrop) {
  const [from, to] = (range ?? []).map(place);
  const [left, right] = [Math.max(from, 0), Math.min(to, 100)];
  return el("span.track", { "aria-hidden": true }, backdrop,
    range && el("i.bar", { style: `left:${left}%;width:${right - left}%` }),
    from < 0 && el("i.tick", { style: "left:0" }, "◀"), to > 100 && el("i.tick", { style: "left:100%" }, "▶"),
    el("i.dot", { style: `left:${place(value)}%` }));
}

// One line of a chart: a name, a mark on the track, and the figures. A task's own rows open.
function chartLine(row, tone, track, figures) {
  const attributes = { title: described("method", row.method) || null, ...(row.runs && { onclick: () => openRow(row) }) };
  return el(`${row.runs ? "button" : "div"}.tree.${tone}`, attributes, figures[0], track, el("span", {}, figures.slice(1)));
}

const chartScale = (ticks, caption) => [
  el("div.tree", { "aria-hidden": true }, el("span"), el("span.track", {},
    ticks.map(([left, text]) => el("i.tick", { style: `left:${left}%` }, text)))),
  el("p.caption", {}, caption),
];

// Every method's gain, on the first backbone that has it. `rows` come best first.
function forest(rows, baseline, subject) {
  const compared = rows.filter((row) => row.gains[baseline]);
  if (!compared.length) return muted(`A gain needs ${baseline} and another method on one backbone.`);
  const methods = new Set();
  const on = (backbone) => compared.filter((row) => row.backbone === backbone);
  const [first, ...rest] = distinct([subject, ...compared].filter((row) => row && on(row.backbone).length).map((row) => row.backbone));
  const backbones = [first, ...rest.sort((a, b) => on(b).length - on(a).length)].filter((backbone) => {
    const before = methods.size;
    on(backbone).forEach((row) => methods.add(label(row)));
    return methods.size > before;
  });
  const ends = ({ mean, margin }) => [mean - margin, mean + margin];
  // A few very wide intervals must not squeeze the others.
  const drawn = backbones.flatMap(on).map((row) => row.gains[baseline]);
  const widest = 3 * drawn.map((gain) => gain.margin ?? 0).sort((a, b) => a - b)[drawn.length >> 1];
  const place = axis([-1, 1, ...drawn.flatMap(({ mean, margin }) => ends({ mean, margin: Math.min(margin, widest) }))], [-100, 100]);
  const tone = (row) => (row.reference ? "hollow" : verdictTone(row.gains[baseline].verdict));
  const tree = (row) => {
    const gain = row.gains[baseline];
    const track = whisker(place, gain.mean, gain.margin === null ? null : ends(gain), el("i.zero", { style: `left:${place(0)}%` }));
    const name = el(row === subject ? "b" : "span", {}, label(row));
    return chartLine(row, tone(row), track, [name, gain.text]);
  };
  const groves = backbones.map((backbone) => {
    const base = rows.find((row) => row.backbone === backbone && label(row) === baseline);
    const own = on(backbone).sort((a, b) => a.reference - b.reference || b.gains[baseline].mean - a.gains[baseline].mean);
    return [el("p.grove", {}, `On ${backbone}`, base && `, from ${fixed(base.score)}% ${baseline === "source_only" ? "without adapting" : `with ${baseline}`}`), own.map(tree)];
  });
  const keys = { helps: "helps", harms: "harms", idle: "no effect", "": "not decided", hollow: "reference" };
  const references = distinct(compared.filter((row) => row.reference).map((row) => row.method));
  const doubted = backbones.flatMap(on).some((row) => !tone(row) && Math.abs(row.gains[baseline].mean) > (row.gains[baseline].margin ?? 100));
  return [
    el("p.keys", {}, Object.entries(keys).map(([key, text]) => compared.some((row) => tone(row) === key) && el(`span.${key}`, {}, el("i.dot"), text))),
    groves,
    chartScale(place.ticks.map((tick) => [place(tick), tick > 0 ? `+${tick}` : String(tick)]),
      `Percentage points over ${baseline}, with 95% intervals`),
    muted([doubted && "A grey bar may miss zero, since a verdict also allows for the number of methods tried. ",
      references.includes("target_supervised") && "target_supervised trains on the target's labels, to show what is possible."]),
  ];
}

function heatMap(ranking, rows) {
  const backbones = distinct(rows.map((row) => row.backbone));
  if (backbones.length < 2) return null;
  const scores = rows.filter((row) => row.score !== null).map((row) => row.score);
  const low = Math.min(...scores);
  const span = Math.max(Math.max(...scores) - low, 10);
  const unranked = (row) => row.score !== null && !row.rank && !row.reference;
  const tile = (row) => {
    if (!row) return "";
    const style = `--heat:${row.score === null ? 0 : (100 * (row.score - low)) / span}%`;
    const text = row.score === null ? "failed" : fixed(row.score) + (unranked(row) ? "†" : "");
    const name = `${fullName(row)}: ${text}`;
    return el("button", { style, "aria-label": name, onclick: () => openRow(row) }, text);
  };
  const lines = distinct([...rows].sort((a, b) => a.reference - b.reference).map(label)).map((name) => {
    const own = rows.filter((row) => label(row) === name);
    return el("tr", {},
      el("th.text.pinned", { scope: "row" }, el(own[0].reference ? "span.muted" : "span", {}, name)),
      backbones.map((backbone) => el("td", {}, tile(own.find((row) => row.backbone === backbone)))));
  });
  const head = el("tr", {}, el("td.pinned"), backbones.map((name) => el("th", { scope: "col" }, name)));
  return card("Each method on each backbone",
    muted([`Mean ${ranking.headings.score} (%).`, rows.some(unranked) && " † No complete round of seeds."]),
    scroller(el("table.heat", {}, head, lines)));
}

const MOST_COSTS = 15;

function costChart(ranking, rows, cost) {
  const timed = rows.filter((row) => row[cost] && !row.reference).sort((a, b) => b.score - a.score || a[cost] - b[cost]);
  if (!timed.length) return muted("No row here has a known cost.");
  let least = Infinity;
  const thrifty = new Set(timed.filter((row) => row[cost] < least && (least = row[cost])));
  const shown = timed.filter((row, n) => n < MOST_COSTS || thrifty.has(row));
  const logs = shown.map((row) => Math.log10(row[cost]));
  const from = Math.floor(Math.min(...logs));
  const powers = Math.max(1, Math.ceil(Math.max(...logs)) - from);
  const place = (value) => (100 * (Math.log10(value) - from)) / powers;
  const compact = new Intl.NumberFormat("en", { notation: "compact" });
  const amount = (value) => compact.format(value) + (cost === "seconds" ? " s" : "");
  const several = distinct(timed.map((row) => row.backbone)).length > 1;
  const line = (row) => chartLine(row, thrifty.has(row) ? "thrifty" : "", whisker(place, row[cost], null, el("i.rail")), [
    el("span", {}, el("b", {}, fixed(row.score), "%"), " ", label(row), several && el("span.muted", {}, ` ${row.backbone}`)),
    amount(row[cost])]);
  const ticks = Array.from({ length: powers + 1 }, (_, n) => 10 ** (from + n));
  const machines = distinct(timed.map((row) => row.hardware));
  return [
    el("p.keys", {}, el("span.thrifty", {}, el("i.dot"), "nothing cheaper scores higher")),
    el("p.grove", {}, `By ${ranking.headings.score}`, shown.length < timed.length && `: the best ${MOST_COSTS} rows, and the marked ones`),
    shown.map(line),
    chartScale(ticks.map((tick) => [place(tick), amount(tick)]), `${cost === "seconds" ? "Time of a run" : "Parameters"}, on a log scale`),
    cost === "seconds" && (machines.length > 1
      ? notes([`Times are not comparable: they come from ${machines.join("; ")}.`])
      : muted(`Median on ${machines[0]}. Times include training the source model, but not a pretrained model's one pass over the scans.`)),
  ];
}
