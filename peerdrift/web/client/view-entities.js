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
  const filled = rows.filter((row) => row.records != null || row.tone);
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
      notice(`The history has no verdict on it for the window of ${when(window)}. Here is another.`),
    chosen
      ? await windowCards(key, rows, chosen, raised.rows)
      : verdictCard(null, el("p.lead", known.unjudged), entityActions(key)),
    hasSeveralFields() && (await othersCard(known, rows, raised.rows)),
    await alertsCard("Its alerts", { ...key, sort: "risk" }),
    odd > 0 && flaggedRecordsCard(known, odd),
    chosen && tableCard("Its windows", windowColumns(key), filled.reverse()),
  ];
}

/** The entities of other fields, in the events of its highest alerts and among its commonest values. */
async function othersCard(known, rows, raised) {
  const own = raised.filter((alert) => alert.entity).slice(0, HIGHEST_SHOWN);
  const alerts = await Promise.all(own.map(({ id }) => ask("alert", { id })));
  const cells = alerts.flatMap((alert) => alert?.blocks ?? []).flatMap((block) => block.rows.flat(Infinity));
  const isOther = (value) =>
    run.entity_fields.some((field) => field !== known.field && value.startsWith(`${field}=`));
  const line = (title, values) => {
    const alike = [...Map.groupBy(values.filter(isOther), String).values()].sort(
      (a, b) => b.length - a.length,
    );
    const commonest = alike.slice(0, MOST_OTHERS).map(([value]) => value);
    return alike.length > 0 && [title, valueChips(commonest, { population: known.population })];
  };
  const inEvents = cells.filter((cell) => cell?.field).map((cell) => `${cell.field}=${cell.text}`);
  const inWindows = rows.flatMap((row) => row.values);
  const lists = [
    line("In the events of its highest alerts", inEvents),
    line("Among its commonest values", inWindows),
  ];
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

function windowColumns(key) {
  const start = (row) => link(varied({ window: row.window_start }), when(row.window_start));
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
