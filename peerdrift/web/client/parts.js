// Pieces that several views share.

function heading(title, ...about) {
  return el("div.heading", el("h1", title), el("p.about", each("span", about)));
}

function card(title, action, ...content) {
  return el("section.card", el("div.card-top", el("h2", title), action), content);
}

function columns(...cards) {
  return el("div.columns", cards);
}

/** Pairs of a name and its content. A pair that is false is skipped. */
function facts(pairs) {
  const rows = pairs.filter(Boolean).map(([name, content]) => [el("dt", name), el("dd", content)]);
  return el("dl.facts", rows);
}

/** The card that gives a page's answer. */
function verdictCard(tone, ...content) {
  return el("section.card.verdict", { class: tone }, content);
}

function tile(title, count, href, tone) {
  return el(
    href ? "a.tile" : "div.tile",
    { href, class: tone },
    el("span", title),
    el("strong", figure(count)),
  );
}

function notice(...content) {
  return el("p.notice", content);
}

function badge(text, tone) {
  return el("span.badge", { class: tone }, text);
}

/** What raised no alert has a risk, but no severity. */
function riskBadge({ risk, severity, was_raised = true }) {
  const named = was_raised && severity;
  return (
    risk != null &&
    el("span.badge.risk", { class: named }, el("strong", riskText(risk)), named && ` ${named}`)
  );
}

function shareBar(share, colour, text = percent(share)) {
  const bar = el("span.track", el("span", { style: `width: ${Math.min(1, share) * 100}%` }));
  return el("span.share", { style: colour, class: share ? null : "quiet" }, bar, text);
}

/** A `field=value` with its field played down. With `about`, a value that is an entity links to its page. */
function valueText(text, about) {
  const [field, entity] = text.split(/=(.*)/s);
  if (entity == null) return text;
  const isEntity = about && run.entity_fields.includes(field);
  const value = isEntity ? entityLink({ ...about, field, entity }, about.window_start) : el("bdi", entity);
  return el("span", el("span.quiet", field), " ", value);
}

function valueChips(values, about) {
  const chips = values.map((value) => el("span.chip", valueText(value, about)));
  return el("span.chips", chips);
}

function populationColumn() {
  return run.fields?.partition_by && textColumn(run.fields.partition_by, "population");
}

function fieldColumn(key = "field") {
  return hasSeveralFields() && textColumn("Field", key);
}

function populationWords(population) {
  return population && `${run.fields.partition_by} ${population}`;
}

/** The field that goes before an entity's name, where there are several. */
function fieldWords(about) {
  return hasSeveralFields() && el("span.quiet", `${scopeOf(about).field} `);
}

function notFound(what) {
  const why = omissions()
    ? "is not in this report, which holds only part of the history"
    : "is not in the history";
  return [heading("Not found"), el("p", `${what} ${why}.`)];
}
