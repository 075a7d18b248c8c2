// The same answers as the server gives, from what a report embeds. web/report.py writes that.

const REPORT = JSON.parse(document.getElementById("embedded").textContent);
const PAGE = 50;

const ALERT_FILTERS = {
  search: (alert, words) =>
    holds(`${alert.summary} ${alert.entity ?? ""} ${alert.population} ${alert.id}`, words),
  type: (alert, type) => alert.type.startsWith(type),
  entity: (alert, entity) => alert.entity === entity,
  population: (alert, population) => alert.population === population,
  group: (alert, id) => ["left", "joined", "group"].some((key) => alert.evidence[key]?.id === Number(id)),
  besides: (alert, id) => alert.id !== id,
  since: (alert, start) => alert.window_start >= start,
  before: (alert, end) => alert.window_start < end,
  status: (alert, status) =>
    status === "muted" ? !alert.notify : String(alert.label ?? "unlabelled") === status,
};

const REPORT_ANSWERS = {
  alerts({ sort, offset, limit, ...filters }) {
    const given = givenPairs(filters);
    const rows = REPORT.alerts.filter((alert) =>
      given.every(([name, value]) => ALERT_FILTERS[name](alert, value)),
    );
    const order = [...(sort === "score" ? [] : ["window_start", "time"]), "score", "position"];
    rows.sort((a, b) => order.reduce((sign, key) => sign || (b[key] > a[key]) - (b[key] < a[key]), 0));
    return pageOf(rows, offset, limit);
  },
  alert: ({ id }) => [...REPORT.alerts, ...REPORT.oddest].find((alert) => alert.id === id),
  entities({ search = "", offset, limit }) {
    return pageOf(
      REPORT.entities.filter((row) => holds(`${row.entity} ${row.population}`, search)),
      offset,
      limit,
    );
  },
  entity: ({ entity, population }) =>
    within(REPORT.entities, population).find((row) => row.entity === entity),
  flow({ population, window }) {
    const pages = within(REPORT.flows, population);
    return window ? pages.find((page) => page.windows[0].start < window || !page.earlier) : pages[0];
  },
  groups: ({ population }) => within(REPORT.groups, population),
  group: ({ id, population }) => within(REPORT.groups, population).find((row) => row.id === id),
  members({ id, window, population, offset, limit }) {
    const rows = within(REPORT.entities, population).flatMap((known) => {
      const row = known.windows.find(([start]) => start === window);
      return row ? [{ entity: known.entity, population: known.population, ...windowRow(row) }] : [];
    });
    const members = rows.filter((row) => row.group === id);
    members.sort((a, b) => (b.score ?? -Infinity) - (a.score ?? -Infinity) || (a.entity < b.entity ? -1 : 1));
    return pageOf(members, offset, limit);
  },
};

async function askReport(question, parameters = {}) {
  return REPORT_ANSWERS[question] ? REPORT_ANSWERS[question](parameters) : REPORT[question];
}

function holds(text, words) {
  return words
    .toLowerCase()
    .split(/\s+/)
    .every((word) => text.toLowerCase().includes(word));
}

function within(rows, population = "") {
  return rows.filter((row) => row.population === population);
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
    groups: "groups",
    oddest: "oddest records",
    labels: "labels",
    silences: "silences",
  };
  const short = Object.entries(parts)
    .filter(([part]) => REPORT && REPORT[part].length < REPORT.totals[part])
    .map(([part, words]) => `${figure(REPORT[part].length)} of ${figure(REPORT.totals[part])} ${words}`);
  return short.length
    ? `To stay small, this report holds only ${short.join(", ")}. Lists and searches cover those.`
    : null;
}
