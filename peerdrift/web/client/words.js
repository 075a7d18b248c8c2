// Numbers, times and names as a person reads them.

const NO_GROUP = -1;
const GROUP_COLOURS = 9; // as many as charts.css defines
const DEFAULT_ZONE = "UTC";

/** The pipeline's own alerts are one kind, whatever their type. */
function kindOf(type) {
  return run.kinds[type] ?? run.kinds.pipeline;
}

function kindTitle(type) {
  return `${sentenceCase(kindOf(type).noun)}s`;
}

/** Whether this run looks for that type at all. */
function isSought(type) {
  return run.sought.includes(type);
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

/** Rounded down, so that it never seems to reach the next severity. */
function riskText(risk) {
  return risk == null ? "–" : String(Math.floor(risk));
}

function zone() {
  return run.fields?.timezone ?? DEFAULT_ZONE;
}

let zoneFormat;

/** ISO 8601 in the run's time zone. */
function localIso(iso) {
  if (zone() === DEFAULT_ZONE || !iso.endsWith("Z") || Number.isNaN(Date.parse(iso))) return iso;
  const parts = ["year", "month", "day", "hour", "minute", "second"].map((part) => [part, "numeric"]);
  const options = { ...Object.fromEntries(parts), timeZone: zone(), timeZoneName: "longOffset" };
  zoneFormat ??= new Intl.DateTimeFormat("sv", options); // Swedish has the order and the digits of ISO 8601
  const [day, time, offset] = zoneFormat.format(new Date(iso)).split(/\s/);
  return `${day}T${time}${offset.slice(3).replace("−", "-") || "Z"}`;
}

function moment(iso) {
  return localIso(iso).slice(0, 19).replace("T", " ");
}

/** Without the parts that are zero. */
function when(iso) {
  return moment(iso)
    .replace(/:00$/, "")
    .replace(/ 00:00$/, "");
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
