// An alert's evidence. Known parts get a picture; whatever else a detector says is laid out as it comes.

function evidenceCards(alert) {
  const draw = {
    "record.outlier": recordEvidence,
    "entity.drifted": groupEvidence,
    "group.shifted": groupEvidence,
  };
  const [cards, rest] = draw[alert.type]?.(alert) ?? [[], alert.evidence];
  return [
    cards,
    Object.keys(rest).length > 0 && card(cards.length ? "More evidence" : "Evidence", null, anyValue(rest)),
  ];
}

function recordEvidence(alert) {
  const { record, odd_fields: odd = [], nearest_ordinary_records: nearest = [], ...rest } = alert.evidence;
  if (!record) return null;
  const blamed = new Set([
    ...[...odd, ...(rest.rare_values ?? [])].map(({ field }) => field),
    ...Object.keys(rest.unlikely_pair?.values ?? {}),
  ]);
  const beside = (title, values) => ({
    title,
    value: ({ field }) => cellValue(values[field]),
    cell: ({ field }) => anyValue(values[field]),
  });
  const marked = ({ field }) => el(blamed.has(field) ? "mark" : "span", anyValue(record[field]));
  const fieldColumns = [
    textColumn("Field", "field", "field"),
    { ...beside("This record", record), cell: marked },
    ...nearest.map((other) => beside(when(other.time), other.record)),
  ];
  const fields = Object.keys(record).map((field) => ({ field }));
  fields.sort((a, b) => blamed.has(b.field) - blamed.has(a.field));
  const title = nearest.length ? "The record, beside the nearest ordinary ones" : "The record";
  return [
    [odd.length > 0 && tableCard("What is odd", oddColumns(), odd), tableCard(title, fieldColumns, fields)],
    rest,
  ];
}

function oddColumns() {
  const usual = ({ usual_low: low, usual_high: high }) =>
    low == null ? "empty" : `${figure(low)} to ${figure(high)}`;
  return [
    textColumn("Field", "field"),
    { ...numberColumn("Value", "value"), cell: (odd) => el("mark", figure(odd.value)) },
    { title: "Usual range", kind: "number", value: usual },
    numberColumn("Median", "usual"),
    numberColumn("In the nearest records", "in_nearest_records"),
    numberColumn("Deviations from those", "deviations_from_nearest"),
  ];
}

function groupEvidence(alert) {
  const {
    left,
    joined,
    group,
    values,
    values_gained: gained,
    values_lost: lost,
    examples,
    ...rest
  } = alert.evidence;
  if (!values) return null;
  const { population, window_start: window } = alert;
  const linked = (to) => groupLink(to?.id, population, window, to?.name);
  const about = [
    left ? ["Left", linked(left)] : ["Group", linked(group)],
    (left || joined) && ["Joined", linked(joined)],
    examples && [
      "Such as",
      examples.map((entity, n) => [n > 0 && ", ", entityLink({ entity, population }, window)]),
    ],
    gained?.length > 0 && [
      "Values gained",
      valueChips(gained.map(({ value, records }) => `${value} ×${records}`)),
    ],
    lost?.length > 0 && ["Values lost", valueChips(lost)],
    ...evidencePairs(rest),
  ];
  return [[comparedValuesCard(alert), card("Evidence", null, facts(about))], {}];
}

function comparedValuesCard({ evidence: { left, joined, group, values = [] }, type }) {
  if (!values.length) return null;
  const origin = (left ?? group).id;
  const shares = (title, key, colour) =>
    values.some((row) => key in row) && {
      ...textColumn(title, key, "bars"),
      cell: (row) => shareBar(row[key], colour),
    };
  const compared = [
    { ...textColumn("Value", "value"), cell: (row) => valueText(row.value) },
    shares("Before", "before", "--colour: var(--faint)"),
    shares("In this window", "now", `--colour: var(--${kindOf(type).tone})`),
    shares(left ? `Its peers in group ${origin}` : "The rest of the group", "peers", groupColour(origin)),
    joined && shares(groupTitle(joined.id), "joined", groupColour(joined.id)),
  ];
  return tableCard("What changed", compared, values, { note: "The share of records that hold each value." });
}

function evidencePairs(evidence) {
  return Object.entries(evidence).map(([key, value]) => [keyText(key), anyValue(value)]);
}

function cellValue(value) {
  return Array.isArray(value) ? value.join("; ") : isTable(value) ? JSON.stringify(value) : value;
}

function isTable(value) {
  return value !== null && typeof value === "object" && !Array.isArray(value);
}

function anyValue(value) {
  if (value == null || value.length === 0) return el("span.quiet", "–");
  if (typeof value === "number") return figure(value);
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value === "string") return el("bdi", value);
  if (isTable(value)) return facts(evidencePairs(value));
  if (!value.every(isTable)) return value.map((item, place) => [place > 0 && ", ", anyValue(item)]);
  const keys = [...new Set(value.flatMap(Object.keys))];
  return table(
    keys.map((key) => ({ title: keyText(key), value: (row) => anyValue(row[key]) })),
    value,
  );
}

/** A detector's own keys are words with underscores. Any other key is the user's, and stays as it is. */
function keyText(key) {
  return /^[a-z_]+$/.test(key) && !fieldNames().includes(key) ? sentenceCase(key) : valueText(key);
}

function fieldNames() {
  const { entity, attributes = [], numbers = [] } = run.fields ?? {};
  return [entity, ...attributes, ...numbers].filter(Boolean);
}
