// The flow diagram: a lane for each group, a column for each window, and ribbons for who went where.

const FLOW = {
  top: 34,
  node: 7, // the width of a group's bar in one window
  step: 64, // the least room between windows; a narrower screen scrolls
  lane: 15, // the least height of a lane, which its title needs
  gap: 7,
  ink: 330, // the height of all groups together
  mostLanes: 36, // smaller groups share one lane
  leastShare: 0.04, // of its group; a thinner ribbon would only blur the picture
};
const OTHER_GROUPS = -2;

function flowDiagram({ windows, population }) {
  const lanes = flowLanes(windows);
  const laneOf = (id) => lanes.get(id ?? NO_GROUP) ?? lanes.get(OTHER_GROUPS);
  const scale = Math.min(
    FLOW.ink / sum([...lanes.values()].map((lane) => lane.most)),
    60 / highest([...lanes.values()], (lane) => lane.most).most,
  );
  let bottom = FLOW.top;
  for (const lane of lanes.values()) {
    const height = Math.max(FLOW.lane, lane.most * scale);
    lane.middle = bottom + height / 2;
    bottom += height + FLOW.gap;
  }
  const left = chartWidth() > 700 ? 250 : 110;
  const step = Math.max(FLOW.step, (chartWidth() - left - 40) / Math.max(1, windows.length - 1));
  const x = (column) => left + column * step;
  const layout = { laneOf, scale, x, population };
  const width = x(windows.length - 1) + 40;
  const drawing = svg(
    "svg.flow",
    { width, height: bottom, role: "group", "aria-label": "Groups across windows" },
    [...lanes.values()].map((lane) => laneTitle(lane, population, left)),
    windows.map(({ start }, column) => windowTitle(start, x(column), windows)),
    windows.map((window, column) => column > 0 && ribbons(window, column, layout)),
    windows.map((window, column) => groupBars(window, column, layout)),
    windows.map((window, column) => drifterLines(window, column, layout)),
  );
  return el("div.scroll", drawing);
}

/** Lanes by group id, in the order of the ids, which keeps a group near its place from page to page. */
function flowLanes(windows) {
  const found = new Map();
  const note = (id, size, name) => {
    const lane = found.get(id) ?? { id, most: 1, name: "" };
    found.set(id, { id, most: Math.max(lane.most, size), name: name ?? lane.name });
  };
  for (const { groups, moves, drifters } of windows) {
    for (const group of groups) note(group.id, group.size, group.name);
    for (const [former, , count] of moves) if (former !== NO_GROUP) note(former, count);
    for (const drifter of drifters)
      for (const id of [drifter.group_left, drifter.group_joined]) note(id ?? NO_GROUP, 1);
  }
  const ranked = [...found.values()].sort(
    (a, b) => (b.id === NO_GROUP) - (a.id === NO_GROUP) || b.most - a.most,
  );
  const [kept, rest] = [ranked.slice(0, FLOW.mostLanes), ranked.slice(FLOW.mostLanes)];
  kept.sort((a, b) => (a.id < 0) - (b.id < 0) || a.id - b.id);
  if (rest.length)
    kept.push({ id: OTHER_GROUPS, most: rest[0].most, name: counted(rest.length, "smaller group") });
  return new Map(kept.map((lane) => [lane.id, lane]));
}

function laneTitle({ id, name, middle }, population, room) {
  if (id < 0) return svg("text.quiet", { x: 26, y: middle }, id === NO_GROUP ? "like no group" : name);
  return svg(
    "a",
    { href: url("groups", id, { population }), "aria-label": `${groupTitle(id)}: ${name}` },
    svg("title", `${groupTitle(id)}: ${name}`),
    svg("text.id", { x: 18, y: middle }, id),
    svg("text", { x: 26, y: middle }, shorten(name, Math.floor((room - 44) / 6.4))),
  );
}

function windowTitle(start, x, windows) {
  const [day, time = "00:00"] = when(start).split(" ");
  const isDaily = windows.every((window) => !when(window.start).includes(" "));
  const lines = isDaily ? [day.slice(0, 4), day.slice(5)] : [day.slice(5), time];
  return lines.map((line, row) => svg("text.date", { x, y: 7 + row * 13 }, line));
}

function groupBars({ start, groups }, column, { laneOf, scale, x, population }) {
  const drawn = groups.filter(({ id }) => laneOf(id).id === id);
  return drawn.map(({ id, name, size }) => {
    const height = Math.max(2, size * scale);
    const box = {
      x: x(column) - FLOW.node / 2,
      y: laneOf(id).middle - height / 2,
      width: FLOW.node,
      height,
      rx: 1.5,
    };
    return svg(
      "a",
      { href: url("groups", id, { population, window: start }), tabindex: -1, style: groupColour(id) },
      svg("title", `${groupTitle(id)} (${name}) in ${when(start)}: ${counted(size, "member")}`),
      svg("rect.node", box),
    );
  });
}

function ribbons({ moves }, column, { laneOf, scale, x }) {
  const known = moves.filter(([former, group]) => former !== NO_GROUP && group !== NO_GROUP);
  const total = (list, side, id) => sum(list.filter((move) => move[side] === id).map((move) => move[2]));
  const drawn = known
    .filter(
      ([former, group, count]) =>
        former === group || (count > 1 && count >= FLOW.leastShare * total(known, 0, former)),
    )
    .filter(([former, group]) => laneOf(former).id === former || laneOf(group).id === group);
  // At each end the ribbons lie side by side, in the order of the lanes at their other end.
  const edge = (move, side) => {
    const above = drawn.filter((other) => laneOf(other[1 - side]).middle < laneOf(move[1 - side]).middle);
    return (
      laneOf(move[side]).middle +
      (total(above, side, move[side]) - total(drawn, side, move[side]) / 2) * scale
    );
  };
  return drawn.map((move) => {
    const [former, group, count] = move;
    const [from, to, thickness] = [edge(move, 0), edge(move, 1), Math.max(1, count * scale)];
    const d = `M${curve(x(column - 1), from, x(column), to)} L${curve(x(column), to + thickness, x(column - 1), from + thickness)} Z`;
    const words =
      former === group ? `stayed in group ${group}` : `went from group ${former} to group ${group}`;
    return svg("path.ribbon", { d, style: groupColour(former) }, svg("title", `${figure(count)} ${words}`));
  });
}

function drifterLines({ start, drifters }, column, { laneOf, x }) {
  const seen = new Map();
  return drifters.map(({ id, entity, group_left, group_joined }) => {
    const [from, to] = [laneOf(group_left), laneOf(group_joined)];
    const turn = seen.get(to) ?? 0;
    seen.set(to, turn + 1);
    // Those who reach the same lane line up before its bar, so that each can be picked.
    const [endX, endY] = [x(column) - 9 - (turn % 5) * 8, to.middle + (Math.floor(turn / 5) % 2) * 7];
    const label = `${entity} left group ${group_left} in ${when(start)}`;
    return svg(
      "a.drifter",
      { href: url("alerts", id), "aria-label": label, tabindex: -1 },
      svg("title", label),
      column > 0 && svg("path", { d: `M${curve(x(column - 1) + FLOW.node / 2, from.middle, endX, endY)}` }),
      svg("circle", { cx: endX, cy: endY, r: 3.5 }),
    );
  });
}

function curve(x0, y0, x1, y1) {
  const middle = (x0 + x1) / 2;
  return `${x0},${y0} C${middle},${y0} ${middle},${y1} ${x1},${y1}`;
}
