// What became of an entity in one window: as cards on its page, and as columns of a table.

/** The cells of EntityWindow in alerting/explanations/verdicts.py. */
function windowRow([window_start, records, score, risk, former_group, group, values, verdict, [type]]) {
  const tone = type && kindOf(type).tone;
  return { window_start, records, score, risk, former_group, group, values, verdict, tone };
}

/** A flood is labelled on its own page, since that label counts for all its entities. */
function entityActions(key, alert, rest) {
  const silence = silenceControls([[`all about ${key.entity}`, { entity: key.entity }]], key);
  return el("div.actions", alert ? labelControls(alert, rest) : null, silence);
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
  const figures = figureColumns().map(
    ({ title, value, cell }) => value(row) != null && `${title} ${cell(row)}`,
  );
  const alertLine = (alert) =>
    el("p.raised", riskBadge(alert), el("span", alertLink(alert), alertBadges(alert)));
  const isShown = (block, n) => n < (alert.entity ? 1 : 2) || block.columns[0] === "Time";
  const before = rows.slice(0, rows.indexOf(row)).findLast(({ records }) => records);
  return [
    verdictCard(
      row.tone,
      el("p.quiet", why?.question ?? when(row.window_start)),
      el("p.lead", why?.answer ?? row.verdict),
      listed.slice(0, HIGHEST_SHOWN).map(alertLine),
      each("p", why?.notes ?? []),
      el("p.about", each("span", figures)),
      entityActions(key, isOneStory && alert, rest),
    ),
    why && blockCards(why.labels, about),
    await historyCard(key, rows, row.window_start),
    alert
      ? blockCards(alert.blocks.filter(isShown), alert)
      : row.values.length > 0 && why && valuesCard(before, row, why, about),
  ];
}

function valuesCard(before, row, { values_title, peers }, about) {
  const list = (title, items, draw) => {
    const lines = items.map((item) => el("li", draw(item, about)));
    return el("div", el("h3", drawCell(title, about)), el("ul.shares", lines));
  };
  const own = ({ window_start, values }) => list(when(window_start), values, valueText);
  const theirs = peers.map(({ title, rows }) => list(title, rows, drawCell));
  return card(
    values_title,
    null,
    el("div.side-by-side", before?.values.length > 0 && own(before), own(row), theirs),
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
