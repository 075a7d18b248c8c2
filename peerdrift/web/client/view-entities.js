// #/entities and #/entities/NAME.

const MOST_OTHERS = 12; // entities in each line of "Seen with"

async function entitiesView({ search, field }) {
  const listed = [
    { ...textColumn("Entity", "entity"), cell: (row) => entityLink(row) },
    fieldColumn(),
    populationColumn(),
    numberColumn("Alerts", "alerts"),
    { ...numberColumn("Highest risk", "risk"), cell: riskBadge },
  ];
  return [
    heading("Entities", "Open one to see why it was flagged, or why not"),
    el("div.controls", { role: "search" }, searchBox("Search entities"), fieldMenu()),
    await listCard("Entities", listed, "entities", { search, field }, { empty: "No entity matches." }),
  ];
}

async function entityView(entity, { window, ...parameters }) {
  const key = { entity, ...scopeOf(parameters) };
  const [known, raised] = await Promise.all([
    ask("entity", key),
    ask("alerts", { ...key, sort: "risk", limit: EVERY_ROW }),
  ]);
  if (!known) return notFound(`The entity ${entity}`);
  const rows = known.telling ? await historyOf(known) : [];
  const odd = sum(Object.values(known.odd));
  const rowAt = (start) => rows.find((row) => row.window_start === start);
  const chosen = rowAt(window) ?? rowAt(known.telling);
  const active = rows.filter((row) => row.records != null);
  const last = active.at(-1);
  return [
    heading(
      [fieldWords(key), el("bdi", entity)],
      populationWords(key.population),
      last &&
        `${counted(sum(active.map((row) => row.records)), "record")} in ${counted(active.length, "window")}`,
      odd > 0 && el("mark", counted(odd, "odd record")),
      last && ["last in ", groupLink(last.group, key, last.window_start)],
    ),
    window &&
      chosen &&
      !rowAt(window) &&
      el("p.notice", `The history has no verdict on it for the window of ${when(window)}. Here is another.`),
    chosen
      ? await windowCards(key, rows, chosen, raised.rows)
      : el("section.card.verdict", el("p.lead", known.unjudged), entityActions(key)),
    hasSeveralFields() && (await othersCard(known, rows, raised.rows)),
    await alertsCard("Its alerts", { ...key, sort: "risk" }),
    odd > 0 && flaggedRecordsCard(known, odd),
    chosen &&
      tableCard(
        "Its windows",
        windowColumns(key),
        rows.filter((row) => row.records != null || row.tone).reverse(),
      ),
  ];
}

/** The cells of EntityWindow in alerting/explanations/verdicts.py. */
function windowRow([window_start, records, score, risk, former_group, group, values, verdict, [type]]) {
  return {
    window_start,
    records,
    score,
    risk,
    former_group,
    group,
    values,
    verdict,
    tone: type && kindOf(type).tone,
  };
}

/** A flood is labelled on its own page, since that label counts for all its entities. */
function entityActions(key, alert, rest) {
  return el(
    "div.actions",
    alert ? labelControls(alert, rest) : null,
    silenceControls([[`all about ${key.entity}`, { entity: key.entity }]], key),
  );
}

/** `raised` has all its alerts, the highest risk first. A short report may lack the explanation or the alert. */
async function windowCards(key, rows, row, raised) {
  const about = { ...key, window_start: row.window_start };
  const listed = raised
    .filter((alert) => alert.window_start === row.window_start)
    .sort((a, b) => !a.entity - !b.entity); // its own before the floods
  const [why, alert] = await Promise.all([
    ask("verdict", { ...key, window: row.window_start }),
    listed[0] && ask("alert", { id: listed[0].id }),
  ]);
  const rest = alert ? await restOfStory(alert) : [];
  const isOneStory =
    alert?.entity && listed.slice(1).every(({ id }) => rest.some((other) => other.id === id));
  const figures = figureColumns().filter((column) => column.value(row) != null);
  const alertLine = (alert) =>
    el(
      "p.raised",
      riskBadge(alert),
      el("span", el("a", { href: url("alerts", alert.id) }, alert.summary), alertBadges(alert)),
    );
  return [
    el(
      "section.card.verdict",
      { class: row.tone },
      el("p.quiet", why?.question ?? when(row.window_start)),
      el("p.lead", why?.answer ?? row.verdict),
      listed.slice(0, HIGHEST_SHOWN).map(alertLine),
      why?.notes.map((note) => el("p", note)),
      el(
        "p.about",
        figures.map((column) => el("span", `${column.title} `, column.cell(row))),
      ),
      entityActions(key, isOneStory && alert, rest),
    ),
    why && blockCards(why.labels, about),
    await historyCard(key, rows, row.window_start),
    alert
      ? blockCards(
          alert.blocks.filter((block, n) => n < (alert.entity ? 1 : 2) || block.columns[0] === "Time"),
          alert,
        )
      : row.values.length > 0 &&
        why &&
        valuesCard(
          rows.slice(0, rows.indexOf(row)).findLast(({ records }) => records),
          row,
          why,
          about,
        ),
  ];
}

function valuesCard(before, row, { values_title, peers }, about) {
  const list = (title, items) => el("div", el("h3", title), el("ul.shares", items));
  const own = ({ window_start, values }) =>
    list(
      when(window_start),
      values.map((value) => el("li", valueText(value, about))),
    );
  const theirs = ({ title, rows }) =>
    list(
      drawCell(title, about),
      rows.map((cells) => el("li", drawCell(cells, about))),
    );
  return card(
    values_title,
    null,
    el("div.side-by-side", before?.values.length > 0 && own(before), own(row), peers.map(theirs)),
  );
}

/** The entities of other fields, in the events of its highest alerts and among its commonest values. */
async function othersCard(known, rows, raised) {
  const own = raised.filter((alert) => alert.entity).slice(0, HIGHEST_SHOWN);
  const alerts = await Promise.all(own.map(({ id }) => ask("alert", { id })));
  const cells = alerts.flatMap((alert) =>
    (alert?.blocks ?? []).flatMap((block) => block.rows.flat(Infinity)),
  );
  const lists = [
    [
      "In the events of its highest alerts",
      cells.filter((cell) => cell?.field).map((cell) => `${cell.field}=${cell.text}`),
    ],
    ["Among its commonest values", rows.flatMap((row) => row.values)],
  ].map(([title, values]) => {
    const isOther = (value) =>
      run.entity_fields.some((field) => field !== known.field && value.startsWith(`${field}=`));
    const counts = [...Map.groupBy(values.filter(isOther), String)].sort((a, b) => b[1].length - a[1].length);
    const chips = valueChips(
      counts.slice(0, MOST_OTHERS).map(([value]) => value),
      { population: known.population },
    );
    return counts.length > 0 && [title, chips];
  });
  return lists.some(Boolean) && card("Seen with", el("span.quiet", "The most frequent first"), facts(lists));
}

function flaggedRecordsCard({ records, field: own }, flagged) {
  const fields = new Set(records.flatMap(({ record }) => Object.keys(record)));
  fields.delete(own);
  const column = (field) => ({
    title: field,
    value: ({ record }) => (Array.isArray(record[field]) ? record[field].join("; ") : record[field]),
    cell: ({ record }) => anyValue(record[field]),
  });
  return tableCard(
    "Its odd records",
    [timeColumn("Time", "time"), numberColumn("Score", "score", scoreText), ...[...fields].map(column)],
    records,
    { note: flagged > records.length && `The latest ${figure(records.length)} of ${figure(flagged)}.` },
  );
}

function figureColumns() {
  return [
    numberColumn("Records", "records"),
    numberColumn("Risk", "risk", riskText),
    numberColumn("Drift score", "score", scoreText),
  ];
}

function verdictColumns() {
  const verdict = (row) => (row.tone ? badge(row.verdict, row.tone) : el("span.quiet", row.verdict));
  return [
    ...figureColumns(),
    { ...textColumn("Verdict", "verdict", "phrase"), cell: verdict },
    {
      title: "Commonest values",
      kind: "wide",
      value: (row) => row.values.join("; "),
      cell: (row) => valueChips(row.values),
    },
  ];
}

function windowColumns(key) {
  const start = (row) => el("a", { href: varied({ window: row.window_start }) }, when(row.window_start));
  return [
    { ...timeColumn("Window", "window_start"), cell: start },
    {
      title: "Group",
      value: (row) => (row.group === NO_GROUP ? null : row.group),
      cell: (row) => groupLink(row.group, key, row.window_start),
    },
    ...verdictColumns(),
  ];
}
