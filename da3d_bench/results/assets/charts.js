const HUES = ["#2f9e6e", "#4585d6", "#dd8a22", "#a468cf", "#d65c7a", "#7d8a82"];

// Gives a value's place from 0 to 100 on an axis that ends at round numbers.
function axis(values, limit = [-Infinity, Infinity]) {
  const least = Math.max(Math.min(...values), limit[0]);
  const most = Math.min(Math.max(...values), limit[1]);
  const step = [1, 2, 5, 10, 20, 25, 50].find((size) => most - least <= 4 * size) ?? 50;
  const high = Math.ceil(most / step) * step;
  const low = Math.min(Math.floor(least / step) * step, high - step);
  const place = (value) => (100 * (Math.min(Math.max(value, low), high) - low)) / (high - low);
  place.ticks = Array.from({ length: (high - low) / step + 1 }, (_, n) => low + n * step);
  return place;
}

function whisker(place, value, range, backdrop) {
  const [from, to] = (range ?? []).map(place);
  return el("span.track", { "aria-hidden": true }, backdrop,
    range && el("i.bar", { style: `left:${from}%;width:${to - from}%` }),
    el("i.dot", { style: `left:${place(value)}%` }));
}

function switchable(title, name, choices, draw) {
  const body = el("div", {}, draw(choices[0][0]));
  const redraw = (event) => body.replaceChildren(el("div", {}, draw(event.target.value)));
  const control = choices.length > 1 && menu(name, choices, redraw);
  return el("section.card", {}, el("div.spread", {}, el("h3", {}, title), control), body);
}

function forest(ranking, rows) {
  const baselines = distinct(rows.flatMap((row) => Object.keys(row.gains))).sort().reverse();
  if (!baselines.length) return card("What helps", muted("A gain needs source_only and another method on one backbone."));
  return switchable("What helps", "Baseline", baselines.map((b) => [b, `over ${b}`]), (baseline) => {
    const compared = rows.filter((row) => row.gains[baseline]);
    const ends = ({ mean, margin }) => [mean - margin, mean + margin];
    const extent = (row) => (row.seeds < 3 ? row.gains[baseline].mean : ends(row.gains[baseline]));
    const place = axis([0, ...compared.flatMap(extent)], [-100, 100]);
    const tree = (row) => {
      const gain = row.gains[baseline];
      const zero = el("i.zero", { style: `left:${place(0)}%` });
      const tone = row.reference ? "" : verdictTone(gain.verdict);
      return el(`button.tree.${tone}`, { onclick: () => showDetails(ranking, row) },
        el(row.reference ? "span.muted" : "span", {}, label(row)),
        whisker(place, gain.mean, gain.margin === null ? null : ends(gain), zero),
        el("span", {}, gain.text));
    };
    const groves = distinct(compared.map((row) => row.backbone)).map((backbone) => [
      el("p.grove", {}, backbone),
      compared.filter((row) => row.backbone === backbone).map(tree),
    ]);
    const ticks = place.ticks.map((tick) =>
      el("i.tick", { style: `left:${place(tick)}%` }, tick > 0 ? `+${tick}` : tick));
    return [
      muted(`Points gained over ${baseline}, with 95% intervals. Colour marks a verdict.`),
      ...groves,
      el("div.tree", { "aria-hidden": true }, el("span"), el("span.track", {}, ticks)),
    ];
  });
}

function heatMap(ranking, rows) {
  const backbones = distinct(rows.map((row) => row.backbone));
  const scores = rows.filter((row) => row.score !== null).map((row) => row.score);
  const low = Math.min(...scores);
  const span = Math.max(Math.max(...scores) - low, 10);
  const unranked = (row) => row.score !== null && !row.rank && !row.reference;
  const tile = (row) => {
    if (!row) return "";
    const style = `--heat:${row.score === null ? 0 : (100 * (row.score - low)) / span}%`;
    const text = row.score === null ? "failed" : fixed(row.score) + (unranked(row) ? "†" : "");
    const name = `${fullName(row)}: ${text}`;
    return el("button", { style, "aria-label": name, onclick: () => showDetails(ranking, row) }, text);
  };
  const lines = distinct([...rows].sort((a, b) => a.reference - b.reference).map(label)).map((name) => {
    const own = rows.filter((row) => label(row) === name);
    return el("tr", {},
      el("th.text", { scope: "row" }, el(own[0].reference ? "span.muted" : "span", {}, name)),
      backbones.map((backbone) => el("td", {}, tile(own.find((row) => row.backbone === backbone)))));
  });
  const head = el("tr", {}, el("td"), backbones.map((name) => el("th", { scope: "col" }, name)));
  return card("Backbone × method",
    muted([`Mean ${ranking.headings.score} (%).`, rows.some(unranked) && " † No complete round of seeds."]),
    scroller(el("table.heat", {}, head, lines)));
}

function costChart(ranking, rows) {
  const timed = rows.filter((row) => row.seconds && row.parameters);
  if (!timed.length) return null;
  const backbones = distinct(ranking.rows.map((row) => row.backbone));
  const hue = (backbone) => `--hue:${HUES[backbones.indexOf(backbone) % HUES.length]}`;
  const compact = new Intl.NumberFormat("en", { notation: "compact" });
  const machines = distinct(timed.map((row) => row.hardware));
  const costs = [["seconds", "seconds per run"], ["parameters", "parameters"]];
  return switchable(`${ranking.segments ? "mIoU" : "Accuracy"} against cost`, "Cost", costs, (cost) => {
    const logs = timed.map((row) => Math.log10(row[cost]));
    const [from, to] = [Math.min(...logs) - 0.35, Math.max(...logs) + 0.35];
    const x = (value) => (100 * (Math.log10(value) - from)) / (to - from);
    const y = axis(timed.flatMap((row) => [row.score - 4, row.score + 4]), [0, 100]);
    const at = (row) => `left:${x(row[cost])}%;top:${100 - y(row.score)}%`;
    const feet = Array.from({ length: 33 }, (_, n) => [1, 2, 5][n % 3] * 10 ** (Math.floor(n / 3) - 1))
      .filter((value, n) => x(value) >= 0 && x(value) <= 100 && (to - from < 2.5 || n % 3 === 0));
    const frontier = [];
    for (const row of timed.filter((r) => !r.reference).sort((a, b) => a[cost] - b[cost] || b.score - a.score)) {
      if (!frontier.length || row.score > frontier.at(-1).score) frontier.push(row);
    }
    const legible = frontier.filter((row, n) => !frontier[n + 1] || y(frontier[n + 1].score) - y(row.score) > 5);
    const plot = el("div.scatter", {},
      y.ticks.map((tick) => el("div.level", { style: `top:${100 - y(tick)}%` }, el("span", {}, tick))),
      feet.map((value) => el("span.foot", { style: `left:${x(value)}%` },
        compact.format(value), cost === "seconds" && " s")),
      // References go underneath, or one would hide a named point at the same place.
      [...timed].sort((a, b) => b.reference - a.reference).map((row) => el(row.reference ? "button.point.hollow" : "button.point", {
        style: `${at(row)};${hue(row.backbone)}`,
        title: `${fullName(row)}: ${fixed(row.score)}%, ${compact.format(row[cost])} ${cost}`,
        onclick: () => showDetails(ranking, row),
      })),
      legible.map((row) => el("span.tag", { style: at(row) }, row.method)));
    const keys = distinct(timed.map((row) => row.backbone)).map((name) =>
      [el("span.key", {}, el("span.point", { style: hue(name) }), ` ${name}`), " "]);
    const timing = machines.length > 1
      ? notes([`Times are not comparable: they come from ${machines.join("; ")}.`])
      : muted(`Median time on ${machines[0]}. A source-free method's leaves out training its source model.`);
    return [muted("Named points are the best at their cost. Hollow ones are references."), plot, muted(keys),
      cost === "seconds" && timing];
  });
}
