// #/entities and #/entities/NAME.

async function entitiesView({ search }) {
  const listed = [
    { ...textColumn("Entity", "entity"), cell: entityLink },
    populationColumn(),
    numberColumn("Drift alerts", "drifts"),
    numberColumn("Record alerts", "odd_records"),
  ];
  return [
    heading("Entities", "Open one to see why it was flagged, or why not"),
    el("div.controls", { role: "search" }, searchBox("Search entities")),
    await listCard("Entities", listed, "entities", { search }, { empty: "No entity matches." }),
  ];
}

async function entityView(entity, { population = "", window }) {
  const key = { entity, population };
  const [known, drifted, groups, alerts] = await Promise.all([
    ask("entity", key),
    ask("alerts", { ...key, type: "entity.drifted", limit: EVERY_ROW }),
    ask("groups", { population }),
    alertsCard("Its alerts", key),
  ]);
  if (!known) return notFound(`The entity ${entity}`);
  const rows = known.windows.map(windowRow);
  const drifts = new Map(drifted.rows.map((alert) => [alert.window_start, alert]));
  const names = new Map(groups.map((group) => [group.id, group.name]));
  const chosen = rows.find((row) => row.window_start === window) ?? mostTelling(rows);
  const last = rows.at(-1);
  const note =
    "A column is a window in which it had records; choose one to see its verdict. A hollow dot was not judged.";
  return [
    heading(
      el("bdi", entity),
      populationWords(population),
      last &&
        `${counted(sum(rows.map((row) => row.records)), "record")} in ${counted(rows.length, "window")}`,
      known.flagged > 0 && el("mark", counted(known.flagged, "odd record")),
      last && ["last in ", groupLink(last.group, population, last.window_start)],
    ),
    window &&
      chosen &&
      chosen.window_start !== window &&
      el("p.notice", `The history has no verdict on it for the window of ${when(window)}. Here is another.`),
    chosen
      ? await windowCards(
          key,
          rows,
          chosen,
          drifts,
          card(
            "Path through the groups",
            null,
            el("p.note", note),
            pathChart(rows, chosen, drifts, names, population),
          ),
        )
      : el(
          "section.card.verdict",
          el(
            "p.lead",
            "Not judged: it has no records in a closed window, or entities are not judged in this run.",
          ),
          entityActions(key),
        ),
    alerts,
    isExpected("record.outlier") && flaggedRecordsCard(known),
    chosen && tableCard("Its windows", windowColumns(population), rows.toReversed()),
  ];
}

function windowRow([window_start, records, score, former_group, group, reason, top_values]) {
  return { window_start, records, score, former_group, group, reason, top_values };
}

/** The latest window in which it was flagged, or else the one in which it came closest. */
function mostTelling(rows) {
  return rows.findLast((row) => row.reason === "") ?? highest(rows, (row) => row.score ?? -Infinity);
}

function verdictWords({ reason, score }) {
  return reason === "" ? "Flagged" : `${score == null ? "Not judged" : "Not flagged"}: ${reason}`;
}

function entityActions({ entity, population }, alert) {
  return el(
    "div.actions",
    alert && labelControls(alert),
    silenceControls([[`all about ${entity}`, { entity }]], population),
  );
}

async function windowCards(key, rows, row, drifts, path) {
  const start = row.window_start;
  const listed = drifts.get(start);
  const [flow, alert] = await Promise.all([
    ask("flow", { population: key.population, window: start }),
    listed && ask("alert", { id: listed.id }),
  ]);
  const window = flow?.windows.find((window) => window.start === start);
  const bar =
    window &&
    (window.drifts
      ? `The lowest that was flagged in this window is ${scoreText(window.lowest_flagged)}.`
      : "Nobody was flagged in this window.");
  const verdict = el(
    "section.card.verdict",
    { class: row.reason === "" && "drift" },
    el(
      "p.quiet",
      `Did it drift in the window of ${when(start)}, with its ${counted(row.records, "record")}?`,
    ),
    el(
      "p.lead",
      alert
        ? [el("a.summary", { href: url("alerts", alert.id) }, alert.summary), alertBadges(alert)]
        : `${verdictWords(row)}.`,
    ),
    row.reason !== "" && row.score != null && el("p", `Its score is ${scoreText(row.score)}. `, bar),
    entityActions(key, alert),
  );
  const before = rows[rows.indexOf(row) - 1];
  return [
    verdict,
    path,
    (alert && comparedValuesCard(alert)) || valuesCard(before, row, window, key.population),
  ];
}

function valuesCard(before, row, window, population) {
  const own = (title, { window_start, top_values }) =>
    el(
      "div",
      el("h3", title, " ", el("span.quiet", when(window_start))),
      el(
        "ul.shares",
        top_values.map((value) => el("li", valueText(value))),
      ),
    );
  const peers = (title, id) => {
    const group = window?.groups.find((group) => group.id === id);
    return (
      group &&
      el(
        "div",
        el("h3", title, " ", groupLink(id, population, window.start)),
        shareList(group.telling_values, groupColour(id)),
      )
    );
  };
  return card(
    "Its commonest values, beside its peers'",
    null,
    el(
      "div.side-by-side",
      before && own("Before", before),
      own("In this window", row),
      peers("Its peers", row.former_group),
      row.group !== row.former_group && peers("It joined", row.group),
    ),
  );
}

function flaggedRecordsCard({ records, flagged }) {
  const fields = fieldNames().filter((field) => field !== run.fields.entity);
  const column = (field) => ({
    title: field,
    value: ({ record }) => cellValue(record[field]),
    cell: ({ record }) => anyValue(record[field]),
  });
  return tableCard(
    "Its odd records",
    [timeColumn("Time", "time"), numberColumn("Score", "score", scoreText), ...fields.map(column)],
    records,
    {
      empty: "None of its records was flagged.",
      note: flagged > records.length && `The latest ${figure(records.length)} of ${figure(flagged)}.`,
    },
  );
}

function verdictColumns() {
  const verdict = (row) =>
    row.reason === "" ? badge("Flagged", "drift") : el("span.quiet", verdictWords(row));
  return [
    numberColumn("Records", "records"),
    numberColumn("Score", "score", scoreText),
    { title: "Verdict", kind: "phrase", value: verdictWords, cell: verdict },
    {
      title: "Commonest values",
      kind: "wide",
      value: (row) => cellValue(row.top_values),
      cell: (row) => valueChips(row.top_values),
    },
  ];
}

function windowColumns(population) {
  const start = (row) => el("a", { href: varied({ window: row.window_start }) }, when(row.window_start));
  return [
    { ...timeColumn("Window", "window_start"), cell: start },
    {
      title: "Group",
      value: (row) => (row.group === NO_GROUP ? null : row.group),
      cell: (row) => groupLink(row.group, population, row.window_start),
    },
    ...verdictColumns(),
  ];
}
