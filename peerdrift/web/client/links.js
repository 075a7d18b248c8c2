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

function entityLink({ entity, population }, window) {
  return entity ? el("a.name", { href: url("entities", entity, { population, window }) }, entity) : "";
}

function groupLink(id, population, window, name) {
  if (id == null || id === NO_GROUP) return el("span.quiet", "no group");
  const link = el(
    "a.group",
    { href: url("groups", id, { population, window }), style: groupColour(id) },
    groupTitle(id),
  );
  return name ? [link, " ", el("span.quiet", name)] : link;
}
