// #/alerts and #/alerts/ID.

async function alertsView({ search, type, status, sort, entity, population, group, since, before }) {
  const narrowed = [
    entity && [`entity ${entity}`, { entity: null }],
    population && [populationWords(population), { population: null }],
    group && [`group ${group}`, { group: null }],
    since && [`from ${when(since)}`, { since: null, before: null }],
  ];
  const removable = ([text, change]) =>
    el(
      "a.chip",
      { href: varied({ ...change, offset: null }), "aria-label": `Remove the filter ${text}` },
      `${text} ✕`,
    );
  const filters = { search, type, status, sort, entity, population, group, since, before };
  return [
    heading("Alerts"),
    el(
      "div.controls",
      { role: "search" },
      searchBox("Search alerts"),
      menu("Type", "type", [
        ["", "All types"],
        ...Object.entries(KINDS).map(([kind, { many }]) => [kind, many]),
      ]),
      menu("Status", "status", [
        ["", "Any status"],
        ["unlabelled", "Unlabelled"],
        ["true", "Labelled true"],
        ["false", "Labelled false"],
        ["muted", "Muted"],
      ]),
      menu("Order", "sort", [
        ["", "Newest first"],
        ["score", "Highest first"],
      ]),
      narrowed.filter(Boolean).map(removable),
    ),
    await listCard("Alerts", alertColumns(), "alerts", filters, {
      kind: "alerts",
      empty: "No alert matches.",
    }),
  ];
}

async function alertView(id) {
  const alert = await ask("alert", { id });
  if (!alert) return notFound(`The alert ${id}`);
  const { entity, population, type, window_start: since } = alert;
  const kind = kindOf(type);
  const isAlert = wasRaised(alert);
  const sameWindow = { type, population, since, before: justAfter(since), sort: "score" };
  const noAlert = alert.flagged
    ? "flagged, with no alert of its own: part of an incident, routine, or like one labelled false"
    : "not odd enough for an alert";
  return [
    heading(
      [kind.one, entity && [" ", entityLink(alert, since)]],
      alertTime(alert),
      populationWords(population),
      `score ${scoreText(alert.score)}`,
      entity && el("a", { href: url("entities", entity, { population, window: since }) }, "See its history"),
      isAlert ? el("code", alert.id) : noAlert,
      isAlert && alert.position == null && "kept only with its label",
    ),
    el(
      "section.card.verdict",
      { class: isAlert && kind.tone },
      el("p.lead", alert.summary, alertBadges(alert)),
      isAlert && el("div.actions", labelControls(alert), silenceControls(silenceChoices(alert), population)),
    ),
    evidenceCards(alert),
    await alertsCard("Others of this type in this window", { ...sameWindow, besides: id }),
  ];
}

/** Times compare as text, and this one sorts between `start` and the next window's. */
function justAfter(start) {
  return `${start}~`;
}

function silenceChoices({ entity, type, evidence }) {
  const kind = type.startsWith("pipeline") ? type : kindOf(type).many.toLowerCase();
  const groups = [evidence.left, evidence.joined, evidence.group].filter((group) => group?.id >= 0);
  return [
    ...(entity
      ? [
          [`this type for ${entity}`, { entity, type }],
          [`all about ${entity}`, { entity }],
        ]
      : []),
    ...groups.map(({ id }) => [`group ${id}`, { group: id }]),
    [`all ${kind}`, { type }],
  ];
}
