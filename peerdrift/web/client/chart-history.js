// An entity's history on one timeline: its records, risk, odd records and groups. A column chooses its window.

const HISTORY = { records: 110, risks: 54, lane: 24, step: 18 }; // pixels; `step` is a window's least width
const USUAL = { most: 20, fewest: 3 }; // earlier windows with records, from which its own range is taken

/** A row for each window, with those in which it was absent. */
async function historyOf(known) {
  const rows = new Map(known.windows.map((cells) => [cells[0], windowRow(cells)]));
  const isJudged = run.only !== "records";
  for (const [start, , isClosed] of await ask("windows")) {
    const row = rows.get(start) ?? { window_start: start, group: NO_GROUP, values: [] };
    row.isAbsent = Boolean(isJudged && isClosed && row.records == null);
    row.verdict ??= row.isAbsent ? "Absent: it had no records" : isClosed ? "Not flagged" : "Still open";
    rows.set(start, row);
  }
  const counts = [];
  return [...rows.keys()].sort().map((start) => {
    const row = rows.get(start);
    const usual = counts.length >= USUAL.fewest ? middleRange(counts.slice(-USUAL.most)) : null;
    if (row.records != null) counts.push(row.records);
    return { ...row, usual, odd: known.odd[start] };
  });
}

/** The middle 80%, as queries/groups.py takes it. */
function middleRange(counts) {
  const [sorted, cut] = [counts.toSorted((a, b) => a - b), Math.floor(counts.length / 10)];
  return [sorted[cut], sorted.at(-1 - cut)];
}

async function historyCard(key, allRows, chosen) {
  const left = chartWidth() > 700 ? 200 : 76;
  const place = allRows.findIndex((row) => row.window_start === chosen);
  const rows = around(allRows, place, Math.floor((chartWidth() - left) / HISTORY.step));
  const span = { since: rows[0].window_start, before: justAfter(rows.at(-1).window_start) };
  const [ranges, groups] = await Promise.all([
    ask("ranges", { ...scopeOf(key), ...span }),
    ask("groups", scopeOf(key)),
  ]);
  const peers = (row) =>
    row.group !== NO_GROUP && ranges.find(({ start }) => start === row.window_start)?.groups[row.group];
  const estimate = ranges.some((range) => range.is_sample) ? " (an estimate)" : "";
  const shown = rows.map((row) => ({ ...row, peers: peers(row) }));
  const has = (name) => shown.some((row) => row[name]);
  const note = `A range is the middle 80%: of its last ${USUAL.most} windows with records, or of the group's members in that window.`;
  return card(
    "Its timeline",
    el("span.quiet", "Choose a window to see its verdict"),
    el(
      "p.legend",
      has("records") && el("span.key.own", "its records"),
      has("usual") && el("span.key.usual", "its usual range"),
      has("peers") && el("span.key.peers", `its group's range${estimate}`),
      has("isAbsent") && el("span.key.absence", "absent"),
    ),
    historyChart(shown, chosen, new Map(groups.map((group) => [group.id, group.name])), key, left),
    has("records") && el("p.ends", note),
  );
}

function historyChart(rows, chosen, names, key, left) {
  const room = chartWidth() - left;
  const step = room / rows.length;
  const x = (column) => left + (column + 0.5) * step;
  const active = rows.map((row, column) => [row, column]).filter(([row]) => row.records != null);
  const heights = rows.flatMap((row) => [row.records ?? 0, row.usual?.[1] ?? 0, row.peers?.[1] ?? 0]);
  const most = Math.max(1, ...heights);
  const floor = active.length ? HISTORY.records + 12 : 0;
  // On a scale of square roots, a burst leaves the ordinary windows readable.
  const power = most * active.length > 4 * sum(active.map(([row]) => row.records)) ? 2 : 1;
  const ticks = new Set([0, 1, 2].map((half) => Math.round(most * (half / 2) ** power)));
  const level = (count) => floor - (count / most) ** (1 / power) * HISTORY.records;
  const riskLevel = (risk) => floor + 22 + (1 - risk / 100) * HISTORY.risks;
  const oddLevel = riskLevel(0) + (rows.some((row) => row.odd) ? HISTORY.lane : 0);
  const ids = [...new Set(active.map(([row]) => row.group))];
  const y = (id) => oddLevel + (ids.indexOf(id) + 1) * HISTORY.lane;
  const bottom = oddLevel + (ids.length + 0.6) * HISTORY.lane;

  const box = (kind, column, width, top, foot) =>
    svg(`rect.${kind}`, { x: x(column) - width / 2, y: top, width, height: Math.max(1.5, foot - top) });
  const band = (kind, column, width, range) =>
    range && box(kind, column, width, level(range[1]), level(range[0]));
  const drawColumn = (row, column) =>
    svgLink(
      windowWords(row),
      {
        href: entityUrl(key, row.window_start),
        "aria-current": row.window_start === chosen,
        class: row.tone && `flagged ${row.tone}`,
      },
      box("column", column, step, 1, bottom),
      band("peers", column, Math.min(8, step / 3), row.peers),
      row.isAbsent &&
        floor > 0 &&
        svg("path.absence", { d: `M${x(column) - 3},${floor - 3} l6,6 m0,-6 l-6,6` }),
      row.records != null && [
        svg("circle.own", { cx: x(column), cy: level(row.records), r: row.tone ? 5 : 3 }),
        svg("circle.stop", { cx: x(column), cy: y(row.group), r: 4.5, style: groupColour(row.group) }),
      ],
      row.risk != null && box("score", column, Math.min(16, step * 0.6), riskLevel(row.risk), riskLevel(0)),
      row.odd && svg("text.odd", { x: x(column), y: oddLevel }, row.odd > 99 ? "99+" : row.odd),
    );
  const rule = (at, text, kind = "") => [
    svg("path.rule", { d: `M${left},${at} h${room}`, class: kind }),
    svg("text.tick", { x: left - 8, y: at }, text),
  ];
  const wide = (text) => (left > 100 ? text : "");
  const line = active.map(
    ([row, column], n) =>
      `${active[n - 1]?.[1] === column - 1 ? "L" : "M"}${x(column)},${level(row.records)}`,
  );
  const stops = active.map(([row, column]) => [x(column), y(row.group)]);
  const trail = stops.slice(1).map((stop, n) => `M${curve(...stops[n], ...stop)}`);
  const groupName = (id) => {
    const name = svg("tspan.quiet", wide(shorten(names.get(id) ?? "", 20)));
    const text = svg("text", { x: 0, y: y(id) }, groupTitle(id), " ", name);
    return id === NO_GROUP
      ? text
      : svgLink(`${groupTitle(id)}: ${names.get(id) ?? ""}`, { href: groupUrl(id, key) }, text);
  };
  const date = (row, column) =>
    column % Math.ceil((TICK_ROOM * 0.8) / step) === 0 &&
    x(column) + 45 < left + room &&
    svg("text.date", { x: x(column), y: bottom + 12 }, when(row.window_start));
  return svg(
    "svg.history",
    { viewBox: `0 0 ${left + room} ${bottom + 20}`, role: "group" },
    rows.map((row, column) => band("usual", column, step, row.usual)),
    floor > 0 && [
      [...ticks].map((count) => rule(level(count), figure(count))),
      svg("text", { x: 0, y: floor - 0.75 * HISTORY.records }, "Records"),
    ],
    svg("text", { x: 0, y: riskLevel(left > 100 ? 50 : 85) }, "Risk"),
    rule(riskLevel(0), "0"),
    rule(riskLevel(run.limit), `${wide("alerts from ")}${Math.round(run.limit)}`, "limit"),
    oddLevel > riskLevel(0) && svg("text", { x: 0, y: oddLevel }, "Odd records"),
    ids.map((id) => [rule(y(id), ""), groupName(id)]),
    svg("path.line", { d: line.join(" ") }),
    svg("path.trail", { d: trail.join(" ") }),
    rows.map(drawColumn),
    rows.map(date),
  );
}

/** All that a column draws. */
function windowWords(row) {
  const parts = [
    row.records != null && counted(row.records, "record"),
    row.usual && `usually ${row.usual.map(figure).join(" to ")}`,
    row.peers && `its group, ${row.peers.map(figure).join(" to ")}`,
    row.odd && counted(row.odd, "odd record"),
    row.risk != null && `risk ${riskText(row.risk)}`,
  ];
  return [`${when(row.window_start)}: ${row.verdict}`, ...parts.filter(Boolean)].join("; ");
}

function around(items, index, most) {
  const first = Math.max(0, Math.min(index - Math.floor(most / 2), items.length - most));
  return items.slice(first, first + most);
}
