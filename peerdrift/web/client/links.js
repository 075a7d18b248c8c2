// Each view has a URL: #/section/name?parameters.

function here() {
  const [path, query] = location.hash.replace(/^#\/?/, "").split(/\?(.*)/s);
  const [section, name] = path.split(/\/(.*)/s);
  return {
    path,
    section,
    name: name && new URLSearchParams(`=${name.replace(/[+&]/g, encodeURIComponent)}`).get(""), // never throws
    parameters: Object.fromEntries(new URLSearchParams(query)),
  };
}

/** An empty parameter is as good as none, but for the population of those whose field is empty. */
function givenPairs(parameters) {
  const counts = (name, value) => value !== "" || (name === "population" && run.fields?.partition_by);
  return Object.entries(parameters).filter(([name, value]) => value != null && counts(name, value));
}

function withQuery(path, parameters) {
  const query = new URLSearchParams(givenPairs(parameters));
  return String(query) ? `${path}?${query}` : path;
}

function url(section, name, parameters = {}) {
  return withQuery(`#/${section}${name == null ? "" : `/${encodeURIComponent(name)}`}`, parameters);
}

/** The present view, with some parameters changed. */
function varied(changes) {
  const { path, parameters } = here();
  return withQuery(`#/${path}`, { ...parameters, ...changes });
}

function hasSeveralFields() {
  return run.entity_fields.length > 1;
}

/** The population and the entity field of an alert, an entity or a URL. Naming no field means the first. */
function scopeOf({ population = "", field, entity_field }) {
  return {
    population,
    field: hasSeveralFields() ? (field ?? entity_field ?? run.entity_fields[0]) : undefined,
  };
}

function entityUrl(about, window) {
  return url("entities", about.entity, { ...scopeOf(about), window });
}

function entityLink(about, window) {
  return about.entity ? el("a.name", { href: entityUrl(about, window) }, about.entity) : "";
}

/** The start of the window that holds a time from a URL. A time that names no zone is in the run's. */
async function windowAt(time) {
  const isInstant = /\d:\d\d.*(Z|[+-]\d\d:?\d\d)$/.test(time) && !Number.isNaN(Date.parse(time));
  const local = `${time.replace("T", " ")}${"0000-01-01 00:00:00".slice(time.length)}`;
  const isReached = (edge) => (isInstant ? Date.parse(edge) <= Date.parse(time) : moment(edge) <= local);
  const [start, end] = (await ask("windows")).find(([start]) => isReached(start)) ?? [];
  return start && !isReached(end) ? start : time;
}

function groupUrl(id, about, window) {
  return url("groups", id, { ...scopeOf(about), window });
}

function groupLink(id, about, window) {
  if (id == null || id === NO_GROUP) return el("span.quiet", "no group");
  return el("a.group", { href: groupUrl(id, about, window), style: groupColour(id) }, groupTitle(id));
}

/** Times compare as text, and this one sorts between `start` and the next window's. */
function justAfter(start) {
  return `${start}~`;
}
