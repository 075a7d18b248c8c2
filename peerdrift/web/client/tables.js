// Tables, their pages, and their export.

const EVERY_ROW = 1e9;
const ROWS_AT_FIRST = 10; // of a table that shares its view with others

/**
 * A column has a `title` and a `value(row)`, which is what the CSV file gets. `cell(row)` may show it otherwise.
 * `kind` is its class; "exported" keeps it off the screen.
 */
function table(columns, rows, kind) {
  const shown = columns.filter((column) => column && column.kind !== "exported");
  const titles = shown.map(({ kind, title }) => el("th", { class: kind, scope: "col" }, title));
  const cells = (row) => shown.map(({ kind, value, cell = value }) => el("td", { class: kind }, cell(row)));
  const lines = rows.map((row) => el("tr", { "data-id": row.id }, cells(row)));
  return el("div.scroll", el("table", { class: kind }, el("thead", el("tr", titles)), el("tbody", lines)));
}

function textColumn(title, key, kind) {
  return { title, kind, value: (row) => row[key] };
}

function numberColumn(title, key, spell = figure) {
  return { title, kind: "number", value: (row) => row[key], cell: (row) => spell(row[key]) };
}

function timeColumn(title, key) {
  return { title, kind: "time", value: (row) => localIso(row[key]), cell: (row) => when(row[key]) };
}

/** It shows `rows`, and exports all the `total` that `everything` gives. */
function rowsCard(title, columns, { rows, total, everything }, { empty = "None.", note, kind }, foot) {
  return card(
    title,
    total > 0 && exportButton(title, columns, everything),
    note && el("p.note", note),
    total ? [table(columns, rows, kind), foot && el("p.pager", foot)] : el("p.empty", empty),
  );
}

/** A card for rows that are all at hand. */
function tableCard(title, columns, all, options = {}) {
  const rows = here().parameters.all === title ? all : all.slice(0, ROWS_AT_FIRST);
  const foot = rows.length < all.length && link(varied({ all: title }), `Show all ${figure(all.length)}`);
  return rowsCard(title, columns, { rows, total: all.length, everything: () => all }, options, foot);
}

/** A card for a list that comes a page at a time. With `more`, it shows the first rows and links to the rest. */
async function listCard(title, columns, question, parameters, { more, limit, ...options }) {
  const offset = more ? 0 : Math.max(0, parseInt(here().parameters.offset) || 0);
  const { total, rows } = await ask(question, { ...parameters, offset, limit });
  const everything = async () => (await ask(question, { ...parameters, fold: null, limit: EVERY_ROW })).rows;
  const foot = more ? total > rows.length && link(more, `All ${figure(total)}`) : pager(offset, total);
  return rowsCard(title, columns, { rows, total, everything }, options, foot);
}

function pager(offset, total) {
  const step = (text, to, exists) => link(exists && varied({ offset: to || null }), text);
  const [first, last] = [offset + 1, offset + PAGE].map((row) => figure(Math.min(row, total)));
  return [
    el("span.quiet", `${first} to ${last} of ${figure(total)}`),
    (offset > 0 || total > PAGE) && [
      step("Previous", Math.max(0, offset - PAGE), offset > 0),
      step("Next", offset + PAGE, offset + PAGE < total),
    ],
  ];
}

function exportButton(title, columns, getRows) {
  const save = async () => {
    const used = columns.filter((column) => column?.value);
    const rows = (await getRows()).map((row) => used.map((column) => column.value(row)));
    const line = (cells) => `${cells.map(csvCell).join(",")}\r\n`;
    const text = [used.map((column) => column.title), ...rows].map(line).join("");
    const href = URL.createObjectURL(new Blob(["\ufeff", text], { type: "text/csv" })); // the mark says UTF-8
    el("a", { href, download: `${title.toLowerCase().replace(/\W+/g, "-")}.csv` }).click();
    URL.revokeObjectURL(href);
  };
  const onclick = () => save().catch(complain);
  return el("button.small", { onclick, "aria-label": `Export ${title} as CSV` }, "CSV");
}

/** The rule of core/spreadsheet.py: a leading apostrophe keeps text from being run as a formula. */
function csvCell(value) {
  if (typeof value !== "string") return value ?? "";
  const isFormula = /^([\t\r]|\s*[=+\-@])/.test(value) && !/^-\d*\.?\d+$/.test(value);
  return `"${isFormula ? "'" : ""}${value.replaceAll('"', '""')}"`;
}
