// Numbers, times and names as a person reads them.

const NO_GROUP = -1;
const GROUP_COLOURS = 9; // as many as charts.css defines

// The pipeline's own alerts are one kind, whatever their type.
const KINDS = {
  "entity.drifted": { one: "Drifter", many: "Drifters", tone: "drift" },
  "record.outlier": { one: "Odd record", many: "Odd records", tone: "record" },
  "group.shifted": { one: "Group shift", many: "Group shifts", tone: "shift" },
  pipeline: { one: "Pipeline", many: "Pipeline", tone: "pipeline" },
};

function kindOf(type) {
  return KINDS[type] ?? KINDS.pipeline;
}

function countOfKind(countsByType, kind) {
  return sum(Object.entries(countsByType).map(([type, count]) => (type.startsWith(kind) ? count : 0)));
}

function figure(number) {
  if (number == null) return "–";
  const size = Math.abs(number);
  if (size >= 1e15 || (size && size < 1e-4)) return number.toExponential(2);
  return number.toLocaleString(
    "en",
    size >= 1000 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 4 },
  );
}

function scoreText(score) {
  return score == null || Math.abs(score) >= 1000 ? figure(score) : score.toFixed(2);
}

function percent(share) {
  return share > 0 && share < 0.005 ? "<1%" : `${Math.round(share * 100)}%`;
}

function counted(count, one, many = `${one}s`) {
  return `${figure(count)} ${count === 1 ? one : many}`;
}

/** In UTC, without the parts that are zero. */
function when(iso) {
  return iso
    .slice(0, 19)
    .replace("T", " ")
    .replace(/:00$/, "")
    .replace(/ 00:00$/, "");
}

function moment(iso) {
  return iso.slice(0, 19).replace("T", " ");
}

/** A record happens at a time. A drift or a shift belongs to its window. */
function alertTime(alert) {
  return ["entity.drifted", "group.shifted"].includes(alert.type)
    ? when(alert.window_start)
    : moment(alert.time);
}

function shorten(text, length) {
  const letters = [...text];
  return letters.length > length ? `${letters.slice(0, length - 1).join("")}…` : text;
}

function sentenceCase(key) {
  return key.charAt(0).toUpperCase() + key.slice(1).replaceAll("_", " ");
}

function groupTitle(id) {
  return id === NO_GROUP ? "No group" : `Group ${id}`;
}

function groupColour(id) {
  return `--colour: var(${id < 0 ? "--faint" : `--group-${id % GROUP_COLOURS}`})`;
}

function sum(numbers) {
  return numbers.reduce((total, number) => total + number, 0);
}

function highest(items, measure) {
  return items.reduce((best, item) => (measure(item) >= measure(best) ? item : best), items[0]);
}
