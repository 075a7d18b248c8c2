// The same answers as the server gives, from what a report embeds. web/report.py writes that.

const REPORT = JSON.parse(document.getElementById("embedded").textContent);
const PAGE = 50;

const ALERT_FILTERS = {
  search: (alert, words) =>
    holds(`${alert.summary} ${alert.entities.join(" ")} ${alert.population} ${alert.id}`, words),
  type: (alert, type) => alert.type.startsWith(type),
  entity: (alert, entity) => alert.entities.includes(entity),
  field: (alert, field) => alert.entity_field === field,
  population: (alert, population) => alert.population === population,
  group: (alert, id) => alert.groups.includes(Number(id)),
  story: (alert, story) => alert.story === story,
  least_risk: (alert, risk) => alert.risk != null && alert.risk >= Number(risk),
  besides: (alert, id) => alert.id !== id,
  since: (alert, start) => alert.window_start >= start,
  before: (alert, end) => alert.window_start < end,
  about: (alert, about) => (alert.entity == null) === (about === "many"),
  status: (alert, status) =>
    ({ muted: !alert.notify, unhandled: alert.notify && alert.risk != null && alert.label == null })[
      status
    ] ?? String(alert.label ?? "unlabelled") === status,
};

const REPORT_ANSWERS = {
  alerts({ sort, fold, offset, limit, ...filters }) {
    const given = givenPairs(filters);
    const passes = (alert) => given.every(([name, value]) => ALERT_FILTERS[name](alert, value));
    const order = { risk: ["risk"], score: [] }[sort] ?? ["window_start", "happened", "risk"];
    const storyOf = (alert) => (fold && alert.story) || alert.id;
    const ranked = REPORT.alerts.toSorted(highestFirst("risk", "score", "position"));
    const leads = [...Map.groupBy(ranked.filter(passes), storyOf).values()].map(([lead]) => lead);
    const page = pageOf(leads.sort(highestFirst(...order, "score", "position")), offset, limit);
    const stories = Map.groupBy(ranked, storyOf);
    const rest = (lead) => stories.get(storyOf(lead)).filter((alert) => alert !== lead);
    return { ...page, rows: page.rows.map((lead) => ({ ...lead, rest: rest(lead) })) };
  },
  alert: ({ id }) => [...REPORT.alerts, ...REPORT.oddest].find((alert) => alert.id === id),
  entities({ search = "", field, offset, limit }) {
    const rows = REPORT.entities.filter((row) => !field || row.field === field);
    const found = byName(rows.filter((row) => holds(`${row.entity} ${row.population}`, search)));
    return pageOf(found.sort(highestFirst("risk", "alerts")), offset, limit);
  },
  entity: (key) => within(REPORT.entities, key).find((row) => row.entity === key.entity),
  verdict(key) {
    const { windows, verdicts } = REPORT_ANSWERS.entity(key);
    const wanted = verdicts[windows.findIndex(([start]) => start === key.window)];
    return REPORT.verdicts.find(([number]) => number === wanted)?.[1];
  },
  flow({ window, ...scope }) {
    const pages = within(REPORT.flows, scope);
    return window ? pages.find((page) => page.windows[0].start < window || !page.earlier) : pages[0];
  },
  map: ({ latest, field = "" }) => REPORT.maps.find((map) => map.latest === latest && map.field === field),
  ranges: (scope) => within(REPORT.ranges, scope),
  groups: (scope) => within(REPORT.groups, scope),
  group: (key) => within(REPORT.groups, key).find((row) => row.id === key.id),
  members({ id, window, offset, limit, ...scope }) {
    const rows = within(REPORT.entities, scope).flatMap((known) => {
      const cells = known.windows.find(([start]) => start === window);
      return cells ? [{ ...known, ...windowRow(cells), windows: [cells] }] : [];
    });
    const members = byName(rows.filter((row) => row.group === id));
    return pageOf(members.sort(highestFirst("risk", "score")), offset, limit);
  },
};

function highestFirst(...keys) {
  const compare = (a, b) => (b > a) - (b < a);
  return (a, b) => keys.reduce((sign, key) => sign || compare(a[key] ?? -Infinity, b[key] ?? -Infinity), 0);
}

function byName(rows) {
  return rows.sort((a, b) => highestFirst("entity", "population", "field")(b, a));
}

async function askReport(question, parameters = {}) {
  return REPORT_ANSWERS[question] ? REPORT_ANSWERS[question](parameters) : REPORT[question];
}

/** As queries/search.py has it, a word with a digit is found whatever the commas. */
function holds(text, words) {
  const isHeld = (word) =>
    /\d/.test(word)
      ? text.toLowerCase().replaceAll(",", "").includes(word.replaceAll(",", ""))
      : text.toLowerCase().includes(word);
  return words.toLowerCase().split(/\s+/).every(isHeld);
}

function within(rows, { population = "", field = run.entity_fields[0] }) {
  return rows.filter((row) => row.population === population && row.field === field);
}

function pageOf(rows, offset = 0, limit = PAGE) {
  return { total: rows.length, rows: rows.slice(offset, offset + limit) };
}

/** What did not fit into the report, in words; nothing if all did. */
function omissions() {
  const parts = {
    alerts: "alerts (the highest of each type)",
    entities: "entities (first those with alerts)",
    flows: "flow diagrams (the latest)",
    ranges: "ranges of the groups' records (the latest)",
    groups: "groups",
    oddest: "oddest records",
    labels: "labels",
    silences: "silences",
  };
  const short = Object.entries(parts)
    .filter(([part]) => REPORT && REPORT[part].length < REPORT.totals[part])
    .map(([part, words]) => `${figure(REPORT[part].length)} of ${figure(REPORT.totals[part])} ${words}`);
  const words = `To stay small, this report holds only ${short.join(", ")}. Lists and searches cover those.`;
  return short.length > 0 && words;
}
