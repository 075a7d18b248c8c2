// #/comparison : what other settings would have changed, after `replay --compare`.

async function comparisonView() {
  const comparison = await ask("comparison");
  if (!comparison) return notFound("A comparison");
  const { other, kept, gained, lost, precision, range, settings = [] } = comparison;
  const sides = [
    { settings: "These", alerts: kept + lost.total, ...precision.this },
    { settings: other, alerts: kept + gained.total, ...precision.other },
  ];
  const share = (side) => (side.true + side.false ? side.true / (side.true + side.false) : null);
  const setting = (title, key) => ({ title, value: (row) => JSON.stringify(row[key]) });
  const settingColumns = [textColumn("Key", "key"), setting("These", "this"), setting(other, "other")];
  const precisionColumns = [
    textColumn("Settings", "settings"),
    numberColumn("Alerts", "alerts"),
    numberColumn("Labelled true", "true"),
    numberColumn("Labelled false", "false"),
    {
      title: "Precision",
      kind: "bars",
      value: share,
      cell: (side) => (share(side) == null ? el("span.quiet", "no labels") : shareBar(share(side))),
    },
  ];
  return [
    heading("Comparison", `The same events, with the settings of ${other}`, range?.map(when).join(" to ")),
    comparison.other_learned_anew &&
      notice(`${other} cannot use the live run's state, so it learned anew, without labels and silences.`),
    el("div.tiles", tile("Kept", kept), tile("Gained", gained.total), tile("Lost", lost.total)),
    tableCard("Settings that differ", settingColumns, settings),
    tableCard("Precision on the labelled alerts", precisionColumns, sides),
    changesCard("Gained", gained, `Only ${other} raises these.`),
    changesCard("Lost", lost, `${other} does not raise these.`),
  ];
}

/** A gained alert is in no log and has no page, so each one unfolds in place. */
function changesCard(title, { total, rows }, meaning) {
  const unfold = (alert) =>
    el(
      "details",
      el("summary", alert.summary, alertBadges(alert)),
      alert.blocks.map((block) => [el("h3", drawCell(block.title, alert)), blockBody(block, alert)]),
    );
  const part =
    rows.length < total ? ` Here are the highest ${figure(rows.length)}; comparison.json has all.` : "";
  return tableCard(title, alertColumns(unfold), rows, { note: meaning + part, kind: "alerts" });
}
