// #/feedback : the silences and labels that were given.

async function feedbackView() {
  const [silences, labels] = await Promise.all([ask("silences"), ask("labels")]);
  const part = (title, key) => ({
    ...textColumn(title, key),
    cell: (silence) => silence[key] ?? el("span.quiet", "any"),
  });
  const stateOf = ({ until }) => (Date.parse(until) <= Date.parse(run.clock) ? "run out" : "in force");
  const lift = ({ entity, group, type, population, field }) => {
    const onclick = onSingleClick(() => tell("lift", { entity, group, type, population, field }));
    return takesFeedback() && el("button.small", { onclick }, "Lift");
  };
  const silenceColumns = [
    part("Entity", "entity"),
    { title: "State", kind: "time", value: stateOf, cell: (row) => [stateOf(row), " ", lift(row)] },
    part("Group", "group"),
    hasSeveralFields() && part("Field", "field"),
    part("Type", "type"),
    run.fields?.partition_by && part(run.fields.partition_by, "population"),
    timeColumn("Until", "until"),
    timeColumn("Given", "given_at"),
  ];
  const ofLabels = ["Id", "Type", "Summary", "Risk", "Label"];
  const labelColumns = alertColumns().filter(({ title }) => ofLabels.includes(title));
  const timing =
    run.mode === "scan" && "They take effect when the same input is scanned into this folder again";
  return [
    heading("Labels and silences", timing),
    takesFeedback() && card("New silence", null, silenceForm()),
    tableCard("Silences", silenceColumns, silences, {
      empty: "Nothing is silenced.",
      note: "A silenced alert is stored and shown, but no sink hears of it.",
    }),
    tableCard("Labels", [timeColumn("Given", "given_at"), ...labelColumns], labels, {
      empty: "No alert is labelled. Open one to label it.",
      note: run.label_reach,
      kind: "alerts",
    }),
  ];
}
