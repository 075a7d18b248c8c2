// #/ : volume, alerts and the pipeline's health.

const WORRYING_SHARE = 0.01; // of rows that are late or rejected
const HIGHEST_SHOWN = 5;

async function overviewView() {
  const [overview, oddest] = await Promise.all([ask("overview"), ask("oddest")]);
  const { bars, alerts } = overview;
  const top = (title, type, empty) =>
    isExpected(type) &&
    alertsCard(title, { type, sort: "score" }, { limit: HIGHEST_SHOWN, kind: "stacked", empty });
  const noDrifter = overview.judged
    ? "Nobody left their group."
    : "No entity could be judged yet: that takes records in several windows.";
  const highestCards = await Promise.all([
    top("Highest drifters", "entity.drifted", noDrifter),
    top("Highest record alerts", "record.outlier", "No record is odd enough for an alert."),
  ]);
  const perBar = overview.windows_per_bar > 1 ? `${overview.windows_per_bar} windows` : "one window";
  return [
    heading(
      "Overview",
      run.source,
      bars.length > 0 && `${when(bars[0].start)} to ${when(bars.at(-1).end)}`,
      `${counted(overview.windows, "window")} of ${run.window ?? "events"}`,
    ),
    lossWarning(),
    run.has_comparison &&
      el(
        "p.notice",
        "This replay was compared with other settings. ",
        el("a", { href: url("comparison") }, "See what they change"),
      ),
    el(
      "div.tiles",
      tile("Records", sum(bars.map((bar) => bar.records))),
      isExpected("entity.drifted") && tile("Entities", overview.entities, url("entities")),
      Object.entries(KINDS).map(([type, { many, tone }]) => {
        const count = countOfKind(alerts, type);
        return (count > 0 || isExpected(type)) && tile(many, count, url("alerts", null, { type }), tone);
      }),
    ),
    card(
      "Timeline",
      el("span.quiet", `A bar is ${perBar}`),
      bars.length ? timeline(bars) : el("p.empty", "No record has been read yet."),
    ),
    columns(highestCards),
    isExpected("record.outlier") && oddestCard(oddest),
    columns(healthCard(), fieldsCard()),
  ];
}

function tile(title, count, href, tone) {
  return el(
    href ? "a.tile" : "div.tile",
    { href, class: tone },
    el("span", title),
    el("strong", figure(count)),
  );
}

function lossWarning() {
  const { read = 0, late = 0, rejected = 0 } = run.rows ?? {};
  const lost = late + rejected;
  const words = `${figure(lost)} of ${counted(read, "row")} (${percent(lost / read)}) were late or rejected. `;
  return (
    lost > WORRYING_SHARE * read &&
    el("p.notice", words, el("code", "rejects.jsonl"), " has each one, with its reason.")
  );
}

function oddestCard(oddest) {
  const outcome = (record) =>
    record.position != null ? "alert" : record.flagged ? "flagged, no alert" : "not flagged";
  const shown = alertColumns().filter(({ title }) => !["Type", "Muted"].includes(title));
  const rest = [
    { title: "Outcome", kind: "time", value: outcome },
    run.mode === "scan" && numberColumn("Row", "row", String),
  ];
  return tableCard("Oddest records", [...shown, ...rest], oddest, {
    note: "The highest scores of all, whether or not they raised an alert.",
    empty: "No record has been scored yet: the first ones are a warm-up.",
    kind: "alerts",
  });
}

function healthCard() {
  const { read = 0, ...outcomes } = run.rows ?? {};
  const backlogs = Object.entries(run.sinks ?? {});
  return card(
    "Pipeline health",
    null,
    facts([
      ["Rows read", figure(read)],
      ...Object.entries(outcomes).map(([outcome, count]) => [sentenceCase(outcome), figure(count)]),
      run.clock && ["Event clock", when(run.clock)],
      run.lag != null && ["Unread", `${figure(run.lag)} (messages of a topic, bytes of a file)`],
      run.updated_at && ["Last progress", when(run.updated_at)],
      ...backlogs.map(([sink, count]) => [
        `Sink ${sink}`,
        count ? el("mark", `${counted(count, "alert")} waiting`) : "up to date",
      ]),
    ]),
  );
}

function fieldsCard() {
  const keys = ["time", "entity", "record_id", "attributes", "numbers", "partition_by", "timezone"];
  const named = keys.filter((key) => run.fields?.[key]?.length);
  return card("Fields", null, facts(named.map((key) => [sentenceCase(key), anyValue(run.fields[key])])));
}
