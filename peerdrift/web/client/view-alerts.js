// #/alerts and #/alerts/ID.

const ORDERS = { "": "Newest first", risk: "Highest risk first", score: "Highest score first" };
const STATUSES = {
  "": "Any status",
  unhandled: "Unhandled",
  unlabelled: "Unlabelled",
  true: "Labelled true",
  false: "Labelled false",
  muted: "Muted",
};

async function alertsView(parameters) {
  const { search, type, status, sort, least_risk, entity, population, group, story, about } = parameters;
  const field = entity || group ? scopeOf(parameters).field : parameters.field;
  const narrowed = [
    entity && [`entity ${entity}`, { entity: null }],
    population && [populationWords(population), { population: null }],
    group && [`group ${group}`, { group: null }],
    story && ["one story", { story: null }],
    about && ["about no single entity", { about: null }],
    parameters.since && [`from ${when(parameters.since)}`, { since: null, before: null }],
  ];
  const removable = ([text, change]) => {
    const href = varied({ ...change, offset: null });
    return el("a.chip", { href, "aria-label": `Remove the filter ${text}` }, `${text} ✕`);
  };
  const filters = { search, type, status, sort, least_risk, entity, field, population, group, story, about };
  Object.assign(filters, await windowRange(parameters));
  startQueue(filters);
  const types = Object.keys(run.kinds).map((kind) => [kind, kindTitle(kind)]);
  const severities = Object.entries(run.severities).map(([name, risk]) => [String(risk), `At least ${name}`]);
  const labelKeys = takesFeedback() ? ", t and f label true and false, c clears" : "";
  const note = `The alerts of one story share a row. Keys: j and k move, Enter opens${labelKeys}, and n opens the next unhandled.`;
  const layout = { note, kind: "alerts", empty: "No alert matches." };
  return [
    queueHeading("Alerts"),
    el(
      "div.controls",
      { role: "search" },
      searchBox("Search alerts"),
      dayInput("From", "from"),
      dayInput("To", "to"),
      menu("Type", "type", [["", "All types"], ...types]),
      fieldMenu(field ?? ""),
      menu("Severity", "least_risk", [["", "Any severity"], ...severities]),
      menu("Status", "status", Object.entries(STATUSES)),
      menu("Order", "sort", Object.entries(ORDERS)),
      narrowed.filter(Boolean).map(removable),
    ),
    await listCard(
      "Alerts",
      [...alertColumns(), labelColumn()],
      "alerts",
      { ...filters, fold: "story" },
      layout,
    ),
  ];
}

/** The filters for the windows that reach into the local days `from` to `to`. */
async function windowRange({ from, to, since, before }) {
  const windows = from || to ? await ask("windows") : [];
  const earlier = windows.find(([, end]) => moment(end) <= `${from} 00:00:00`);
  const later = windows.findLast(([start]) => moment(start) > justAfter(to));
  return { since: from && earlier ? justAfter(earlier[0]) : since, before: to && later ? later[0] : before };
}

async function alertView(id) {
  const alert = await ask("alert", { id });
  if (!alert) return notFound(`The alert ${id}`);
  const { entity, population, type, story, window_start: since } = alert;
  const kind = kindOf(type);
  const isAlert = alert.was_raised;
  const sameWindow = { type, population, since, before: justAfter(since), sort: "risk" };
  const key = { entity, ...scopeOf(alert) };
  const [rest, known, others] = await Promise.all([
    restOfStory(alert),
    entity && ask("entity", key),
    alertsCard("Others of this type in this window", { ...sameWindow, besides: id }),
  ]);
  visited.add(story ?? id);
  return [
    queueHeading(
      [kind.title, entity && [" ", fieldWords(alert), entityLink(alert, since)]],
      alert.risk != null && ["risk ", riskBadge(alert)],
      when(alert.happened),
      !entity && hasSeveralFields() && alert.entity_field,
      populationWords(population),
      alert.risk != null && `score ${scoreText(alert.score)}`,
      entity && link(entityUrl(alert, since), "See its history"),
      isAlert && el("code", alert.id),
    ),
    verdictCard(
      isAlert && kind.tone,
      el("p.lead", alert.summary, alertBadges(alert)),
      isAlert && el("div.actions", labelControls(alert, rest), silenceControls(silenceChoices(alert), alert)),
    ),
    rest.length > 0 && tableCard("The same story", alertColumns(), rest, { kind: "alerts" }),
    blockCards(alert.blocks.slice(0, 1), alert),
    known?.windows.length > 0 && (await historyCard(key, await historyOf(known), since)),
    blockCards(alert.blocks.slice(1), alert),
    others,
  ];
}

function silenceChoices({ entity, type, groups }) {
  const kind = type.startsWith("pipeline") ? type : kindTitle(type).toLowerCase();
  return [
    entity && [`this type for ${entity}`, { entity, type }],
    entity && [`all about ${entity}`, { entity }],
    ...groups.map((id) => [`group ${id}`, { group: id }]),
    [`all ${kind}`, { type }],
  ].filter(Boolean);
}
