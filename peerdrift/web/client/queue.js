// Working through alerts: the keys, the next unhandled one, and the place that Back returns to.

let queue = { sort: "risk" }; // the filters of the list that was last seen
const visited = new Set(); // the stories that were opened since then
const places = new Map(); // for each entry of the browser's history
let shownEntry;

function startQueue(filters) {
  queue = filters;
  visited.clear();
}

/** A page's heading, beside the way to the next alert. */
function queueHeading(...parts) {
  return el("div.card-top", heading(...parts), nextButton());
}

function nextButton() {
  const onclick = () => openNext().catch(complain);
  return el("button", { "aria-keyshortcuts": "n", onclick }, "Next unhandled");
}

/** From one alert to the next it replaces the page, so that Back returns to the list. */
async function openNext() {
  const filters = { ...queue, status: "unhandled", fold: "story", limit: visited.size + 1 };
  const next = (await ask("alerts", filters)).rows.find(({ id, story }) => !visited.has(story ?? id));
  const { section, name } = here();
  if (!next) announce("No other alert in this list is unhandled.");
  else location[section === "alerts" && name ? "replace" : "assign"](url("alerts", next.id));
}

function alertRows() {
  return [...main.querySelectorAll("tr:has(a.summary)")];
}

function focusedRow() {
  return document.activeElement.closest("tr[data-id]");
}

function focusRow(row, options) {
  row?.querySelector("a.summary")?.focus(options);
}

function onKey(event) {
  const { key, target } = event;
  if (key === "Enter" && target.matches("[type=search]")) main.focus({ preventScroll: true });
  const isTyped = target.matches("input") || (target.matches("select") && !"jk/".includes(key));
  if (event.ctrlKey || event.metaKey || event.altKey || isTyped) return;
  if (key === "/") main.querySelector("[type=search]")?.focus();
  else if (key === "j" || key === "k")
    focusRow(alertRows()[Math.max(0, alertRows().indexOf(focusedRow()) + (key === "j" ? 1 : -1))]);
  else if (/^[tfcn]$/.test(key) && !event.repeat && main.ariaBusy !== "true") {
    // A label is for the row that has the focus, and in a view without such rows, for the alert on show.
    const within = key === "n" ? main : (focusedRow() ?? main.querySelector(".verdict"));
    within?.querySelector(`[aria-keyshortcuts=${key}]`)?.click();
  } else return;
  event.preventDefault();
}

/** Call it before the page changes, and what it returns afterwards. */
function keepPlace(isNewView) {
  const present = { top: scrollY, id: focusedRow()?.dataset.id, index: focusedRow()?.sectionRowIndex };
  places.set(shownEntry, present);
  if (!history.state) history.replaceState(Math.random(), "");
  shownEntry = history.state;
  const { top, id, index } = places.get(shownEntry) ?? (isNewView ? { top: 0 } : present);
  return () => {
    scrollTo(0, top);
    if (isNewView) main.focus({ preventScroll: true });
    if (id == null || focusedRow()?.dataset.id === id) return;
    // New alerts may have moved the row. If it has left the list, the next has taken its place.
    focusRow(alertRows().find((row) => row.dataset.id === id) ?? alertRows()[index], { preventScroll: true });
  };
}
