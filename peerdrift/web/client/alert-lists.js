// Alerts as rows of a table.

const HIGHEST_SHOWN = 5;

function typeBadge({ type }) {
  return badge(kindOf(type).title, kindOf(type).tone);
}

function alertBadges({ remarks }) {
  return remarks.map((remark) => badge(remark));
}

function alertLink({ id, summary }, spec = "a") {
  return el(spec, { href: url("alerts", id) }, summary);
}

function summaryCell(alert) {
  return [
    alertLink(alert, "a.summary"),
    hasSeveralFields() && alert.entity_field && badge(alert.entity_field),
    alert.population && badge(alert.population),
    alertBadges(alert),
    alert.rest?.map((other) => el("p.rest", typeBadge(other), " ", alertLink(other), alertBadges(other))),
  ];
}

function alertColumns(cell = summaryCell) {
  const unseen = (column) => column && { ...column, kind: "exported" };
  return [
    textColumn("Id", "id", "exported"),
    timeColumn("Time", "happened"),
    unseen(timeColumn("Window", "window_start")),
    { ...textColumn("Type", "type", "unbroken"), cell: typeBadge },
    textColumn("Entity", "entity", "exported"),
    unseen(fieldColumn("entity_field")),
    unseen(populationColumn()),
    { ...textColumn("Summary", "summary", "wide"), cell },
    { ...numberColumn("Risk", "risk"), cell: riskBadge },
    textColumn("Severity", "severity", "exported"),
    textColumn("Score", "score", "exported"),
    textColumn("Label", "label", "exported"),
    { title: "Muted", kind: "exported", value: (alert) => alert.notify === 0 },
  ].filter(Boolean);
}

/** The first alerts that pass the filters, with a link to all of them. */
function alertsCard(title, filters, options) {
  const layout = { limit: ROWS_AT_FIRST, more: url("alerts", null, filters), kind: "alerts", ...options };
  return listCard(title, alertColumns(), "alerts", { fold: "story", ...filters }, layout);
}

async function restOfStory({ id, story }) {
  return story ? (await ask("alerts", { story, besides: id, sort: "risk" })).rows : [];
}
