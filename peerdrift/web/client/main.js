// The frame around the views: which one to show, and when to show it anew.

const POLL_MS = 2000;
const TYPING_MS = 150; // a pause that ends a burst of keys or of resizing
const MESSAGE_MS = 8000;
const THEME_KEY = "peerdrift-theme";

const SECTIONS = {
  "": { title: "Overview", list: overviewView },
  alerts: { title: "Alerts", list: alertsView, one: alertView },
  groups: { title: "Groups", list: groupsView, one: groupView },
  entities: { title: "Entities", list: entitiesView, one: entityView },
  feedback: { title: "Feedback", list: feedbackView },
  comparison: { title: "Comparison", list: comparisonView },
};

const ask = REPORT ? askReport : askServer;
const [header, main, footer] = ["header", "main", "footer"].map((tag) => document.querySelector(tag));
const message = document.getElementById("message");

let run = {}; // the answer to `status`, which every view may read
let shownView = null;
let latestTurn = 0;
let hasFailed = false;
let showTimer, messageTimer;

async function show() {
  const turn = ++latestTurn;
  const place = here();
  main.ariaBusy = true;
  const [content, failed] = await contentOf(place).then(
    (view) => [view, false],
    (error) => [failure(error), true],
  );
  if (turn !== latestTurn) return; // the user has moved on
  hasFailed = failed;
  const fresh = el("main", caveats(), content);
  patchChildren(header, el("header", navigation(place.section)));
  patchChildren(footer, el("footer", `Times are in ${zone()}. Risk goes from 0 to 100.`));
  const view = `${place.path} ${place.parameters.offset}`;
  const restorePlace = keepPlace(shownView !== null && view !== shownView);
  if (view !== shownView) main.replaceChildren();
  patchChildren(main, fresh);
  restorePlace();
  shownView = view;
  document.title = `${main.querySelector("h1").textContent} · peerdrift`;
  main.ariaBusy = false;
}

function showSoon() {
  main.ariaBusy = true;
  clearTimeout(showTimer);
  showTimer = setTimeout(show, TYPING_MS);
}

async function contentOf({ section, name, parameters }) {
  run = await ask("status");
  if (parameters.window) parameters = { ...parameters, window: await windowAt(parameters.window) };
  const views = Object.hasOwn(SECTIONS, section) ? SECTIONS[section] : {};
  if (name && views.one) return views.one(name, parameters);
  return views.list ? views.list(parameters) : notFound("That page");
}

/** What every view must say of the history that it shows. */
function caveats() {
  const progress = run.updated_at && `. Its last progress was at ${when(run.updated_at)}`;
  return [
    omissions() && notice(omissions(), " ", el("code", "peerdrift serve"), " shows everything."),
    run.is_stopped && notice("The run is not running", progress, ", and what has arrived since is not here."),
    run.kept_since &&
      el("p.quiet", `The windows before ${when(run.kept_since)} are past the history's retention.`),
  ];
}

function failure(error) {
  return error instanceof TokenNeeded ? tokenView() : [heading("Cannot show this"), notice(error.message)];
}

function navigation(current) {
  const offered = Object.keys(SECTIONS).filter((section) => section !== "comparison" || run.has_comparison);
  const tab = (section) =>
    el("a", { href: url(section), "aria-current": section === current && "page" }, SECTIONS[section].title);
  const logo = el("img", { src: document.querySelector("link[rel=icon]").href, alt: "", width: 20 });
  return [
    el("span.brand", logo, "peerdrift"),
    el("nav", offered.map(tab)),
    run.mode && el("span.origin", `${REPORT ? "Report" : "Dashboard"} of a ${run.mode}`),
    !REPORT && localStorage.getItem(TOKEN_KEY) && el("button.small", { onclick: signOut }, "Sign out"),
    el("button.small", { onclick: switchTheme, "aria-label": "Switch between light and dark" }, "◐"),
  ];
}

function switchTheme() {
  const root = document.documentElement;
  root.dataset.theme = getComputedStyle(root).colorScheme === "dark" ? "light" : "dark";
  localStorage.setItem(THEME_KEY, root.dataset.theme);
}

function restoreTheme() {
  try {
    document.documentElement.dataset.theme = localStorage.getItem(THEME_KEY) ?? "";
  } catch {
    // A browser may deny storage to a report that is opened from a file.
  }
}

function announce(text, tone = "") {
  Object.assign(message, { textContent: text, className: tone });
  clearTimeout(messageTimer);
  messageTimer = setTimeout(() => (message.textContent = ""), MESSAGE_MS);
}

function complain(error) {
  if (error instanceof TokenNeeded) show();
  else announce(error.message, "failed");
}

async function poll() {
  try {
    const isDue = !document.hidden && main.ariaBusy !== "true";
    if (isDue && (JSON.stringify(await ask("status")) !== JSON.stringify(run) || hasFailed)) await show();
  } catch (error) {
    if (!hasFailed) complain(error);
  }
  setTimeout(poll, POLL_MS);
}

addEventListener("hashchange", show);
addEventListener("resize", showSoon);
addEventListener("keydown", onKey);
history.scrollRestoration = "manual"; // the browser would scroll before the view is drawn
restoreTheme();
await show();
if (!REPORT) setTimeout(poll, POLL_MS);
