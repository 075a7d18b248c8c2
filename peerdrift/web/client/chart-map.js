// Whom to look at now: a row for each entity, and a cell for its risk in each window.

/** `unhandled` are the filters of the alerts by which its entities are ranked. */
function riskMapCard({ rows, columns, step, latest }, unhandled) {
  const spans = run.spans.map((span) => [String(span), span ? `Latest ${span} windows` : "All windows"]);
  const cells = (row) => row.cells?.map((cell, column) => riskCell(row, cell, columns[column]));
  const drawRow = (row) =>
    el(
      "li",
      el("span.who", riskBadge(row), el("span", fieldWords(row), entityLink(row, row.window_start))),
      el("span.cells", cells(row)),
      el(
        "span.why",
        row.population && [badge(row.population), " "],
        row.alerts > 1 && `${figure(row.alerts)} alerts, the highest: `,
        row.id ? alertLink(row) : `No alert. This was its risk in the window of ${when(row.window_start)}.`,
      ),
    );
  const marks = columns.map((start, column) => [(100 * column) / columns.length, start]);
  return card(
    "Whom to look at now",
    el("div.controls", fieldMenu(), menu("Span", "latest", spans, String(latest)), nextButton()),
    el(
      "p.note",
      "By the highest risk of their ",
      link(url("alerts", null, unhandled), "unhandled alerts"),
      `. A cell is ${step > 1 ? `the highest risk in ${step} windows` : "the risk in one window"}.`,
    ),
    rows.length
      ? [el("ol.map", rows.map(drawRow)), el("div.map-axis", axis(marks, 260)), shadeLegend()]
      : el("p.empty", "Nobody has an unhandled alert."),
  );
}

function shadeLegend() {
  const risks = { "absent or unknown": null, ordinary: 0, low: run.limit, ...run.severities };
  const swatch = ([text, risk]) => el("span", el("i.cell", { class: shade(risk) }), text);
  return el("p.legend.shades", Object.entries(risks).map(swatch));
}

function riskCell(row, cell, start) {
  if (!cell) return el("span.cell.absent", { title: `${when(start)}: absent or unknown` });
  const [risk, window] = cell;
  const title = `${when(window)}: risk ${riskText(risk)}`;
  return el("a.cell", { href: entityUrl(row, window), title, class: shade(risk), tabindex: -1 });
}

function shade(risk) {
  if (risk == null) return "absent";
  const [severity] = Object.entries(run.severities).findLast(([, least]) => risk >= least) ?? ["low"];
  return risk < run.limit ? "ordinary" : severity;
}
