// Drawing explanations. alerting/explanations/blocks.py says what they are made of, and Python words them all.

const LONGEST_UNBROKEN = 30; // characters; a narrow screen scrolls rather than break a time or a range

/** `about` is the alert or the entity's window to which their links and colours belong. */
function blockCards(blocks, about) {
  return blocks.map((block) =>
    block.columns.length
      ? tableCard(block.title, blockColumns(block, about), block.rows, { note: block.note })
      : card(drawCell(block.title, about), null, blockBody(block, about)),
  );
}

function blockBody(block, about) {
  const { note, columns, rows } = block;
  return [
    note && el("p.note", note),
    columns.length
      ? table(blockColumns(block, about), rows)
      : facts(rows.map((row) => row.map((cell) => drawCell(cell, about)))),
  ];
}

function blockColumns({ columns, rows }, about) {
  const kindOfColumn = (cells) => {
    if (cells.some((cell) => cell?.bar != null)) return "bars";
    if (cells.every((cell) => cell == null || typeof (cell.value ?? cell) === "number")) return "number";
    const isShort = cells.every((cell) => String(exported(cell)).length <= LONGEST_UNBROKEN);
    return isShort && !cells.some((cell) => cell?.[1]?.style === "field") && "unbroken";
  };
  return columns.map((title, place) => ({
    title,
    kind: kindOfColumn(rows.map((row) => row[place])),
    value: (row) => exported(row[place]),
    cell: (row) => drawCell(row[place], about),
  }));
}

function exported(cell) {
  return Array.isArray(cell) ? cell.map(exported).join("") : (cell?.value ?? cell?.bar ?? cell?.text ?? cell);
}

function drawCell(cell, about) {
  if (Array.isArray(cell)) return cell.map((part) => drawCell(part, about));
  if (cell?.text == null) return anyValue(cell);
  const { text, style, link: target, field, bar, colour } = cell;
  if (target) {
    const [view, name] = target;
    if (view === "groups") return groupLink(name, about, about.window_start);
    if (view === "entities") {
      const entity = entityLink({ ...about, ...(field && { field }), entity: name }, about.window_start);
      return style === "mark" ? el("mark", entity) : entity;
    }
    return link(url(view, name), el("code", text));
  }
  if (bar != null) {
    const named = colour === "tone" ? kindOf(about.type).tone : colour;
    return shareBar(bar, typeof named === "string" ? `--colour: var(--${named})` : groupColour(named), text);
  }
  return style === "field" ? valueText(text, about) : el(style === "mark" ? "mark" : "span.quiet", text);
}

/** A number, a text or a list of texts. */
function anyValue(value) {
  if (value == null || value.length === 0) return el("span.quiet", "–");
  if (Array.isArray(value)) return el("bdi", value.join(", "));
  return typeof value === "number" ? figure(value) : el("bdi", value);
}
