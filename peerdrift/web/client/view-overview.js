// #/ : volume, alerts and the pipeline's health.

async function overviewView({ latest = run.mode === "run" ? "30" : "0", field }) {
  latest = run.spans.find((span) => String(span) === latest) ?? 0;
  const [overview, oddest, map] = await Promise.all([
    ask("overview"),
    ask("oddest"),
    ask("map", { latest, field }),
  ]);
  const { bars, alerts } = overview;
  const unhandled = { status: "unhandled", sort: "risk", since: map?.since, field };
  startQueue(unhandled);
  const hasEntities = run.entity_fields.length > 0;
  const others = await alertsCard(
    hasEntities ? "Unhandled alerts about no single entity" : "Unhandled alerts",
    { ...unhandled, about: hasEntities ? "many" : null },
    { limit: hasEntities ? 3 : ROWS_AT_FIRST },
  );
  const kinds = Object.keys(run.kinds).filter((type) => isSought(type) || countOfKind(alerts, type));
  const perBar = overview.windows_per_bar > 1 ? `${overview.windows_per_bar} windows` : "one window";
  return [
    heading(
      "Overview",
      run.source,
      bars.length > 0 && `${when(bars[0].start)} to ${when(bars.at(-1).end)}`,
      `${counted(overview.windows, "window")} of ${run.window ?? "events"}`,
    ),
    each("p.notice", run.warnings),
    run.has_comparison &&
      notice(
        "This replay was compared with other settings. ",
        link(url("comparison"), "See what they change"),
      ),
    el(
      "div.tiles",
      tile("Records", sum(bars.map((bar) => bar.records))),
      overview.entities > 0 && tile("Entities", overview.entities, url("entities")),
      kinds.map((type) =>
        tile(kindTitle(type), countOfKind(alerts, type), url("alerts", null, { type }), kindOf(type).tone),
      ),
    ),
    hasEntities && map && riskMapCard(map, unhandled),
    (!hasEntities || others.querySelector("table")) && others,
    card(
      "Timeline",
      el("span.quiet", `A bar is ${perBar}`),
      bars.length ? timeline(bars, kinds) : el("p.empty", "No record has been read yet."),
    ),
    isSought("record.outlier") && oddestCard(oddest),
    columns(healthCard(), fieldsCard()),
  ];
}

function oddestCard(oddest) {
  const shown = alertColumns().filter(({ title }) => !["Type", "Score", "Muted"].includes(title));
  const rest = [
    numberColumn("Score", "score", scoreText),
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
      run.mode === "run" && ["State", run.is_stopped ? el("mark", "not running") : "running"],
      run.lag != null &&
        !run.is_stopped && ["Unread", `${figure(run.lag)} (messages of a topic, bytes of a file)`],
      run.updated_at && ["Last progress", when(run.updated_at)],
      ...backlogs.map(([sink, count]) => [
        `Sink ${sink}`,
        count ? el("mark", `${counted(count, "alert")} waiting`) : run.is_stopped ? "stopped" : "up to date",
      ]),
    ]),
  );
}

function fieldsCard() {
  const keys = [
    "time",
    "entity",
    "record_id",
    "attributes",
    "numbers",
    "counters",
    "peers",
    "partition_by",
    "timezone",
  ];
  const fields = { ...run.fields, entity: run.entity_fields };
  const named = keys.filter((key) => fields[key]?.length);
  return card("Fields", null, facts(named.map((key) => [sentenceCase(key), anyValue(fields[key])])));
}
