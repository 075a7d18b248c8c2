// The flow diagram: a lane for each group, a column for each window, and ribbons for who went where.

const FLOW = {
  top: 34,
  node: 7, // the width of a group's bar in one window
  step: 64, // the least room between windows; a narrower screen scrolls
  lane: 15, // the least height of a lane, which its title needs
  overhang: 20, // of the first window's date, to the left of its bars
  gap: 5,
  ink: [320, 14], // the height of all groups together: at least, and for each lane
  tallest: 60, // the height of one group, at most
  mostLanes: 48, // further groups share one lane
  mostNames: 16, // with more drifters, their names would hide the lines
  leastShare: 0.04, // of its group; a thinner ribbon would only blur the picture
};
const OTHER_GROUPS = -2;

function flowDiagram({ windows, ...scope }) {
  const lanes = flowLanes(windows);
  const laneOf = (id) => lanes.get(id ?? NO_GROUP) ?? lanes.get(OTHER_GROUPS);
  const sizes = [...lanes.values()].map((lane) => lane.most);
  const ink = Math.max(FLOW.ink[0], FLOW.ink[1] * lanes.size);
  const scale = Math.min(ink / sum(sizes), FLOW.tallest / Math.max(...sizes));
  let bottom = FLOW.top;
  for (const lane of lanes.values()) {
    const height = Math.max(FLOW.lane, lane.most * scale);
    lane.middle = bottom + height / 2;
    bottom += height + FLOW.gap;
  }
  const left = chartWidth() > 700 ? 250 : 110;
  const step = Math.max(FLOW.step, (chartWidth() - left - 40) / Math.max(1, windows.length - 1));
  const x = (column) => left + column * step;
  const isSparse = sum(windows.map((window) => window.drifters.length)) <= FLOW.mostNames;
  const layout = { laneOf, scale, x, scope, isSparse };
  const width = x(windows.length - 1) + 40;
  const [names, height] = [left - FLOW.overhang, bottom + FLOW.top];
  const drawing = svg(
    "svg.flow",
    {
      width: width - names,
      height,
      viewBox: `${names} 0 ${width - names} ${height}`,
      class: !isSparse && "busy",
      role: "group",
      "aria-label": "Groups across windows",
    },
    windows.map(({ start }, column) => [0, bottom + 4].map((y) => windowTitle(start, x(column), y, windows))),
    windows.map((window, column) => column > 0 && ribbons(window, column, layout)),
    windows.map((window, column) => groupBars(window, column, layout)),
    windows.map((window, column) => shiftMarks(window, column, layout)),
    windows.map((window, column) => drifterLines(window, column, layout)),
  );
  const titles = [...lanes.values()].map((lane) => laneTitle(lane, scope, left));
  return el("div.diagram", svg("svg", { width: names, height }, titles), el("div.scroll", drawing));
}

/** Lanes by group id, from top to bottom. */
function flowLanes(windows) {
  const found = new Map();
  const note = (id, size, name) => {
    const lane = found.get(id) ?? { id, most: 1, name: "" };
    found.set(id, { id, most: Math.max(lane.most, size), name: name ?? lane.name });
  };
  for (const { groups, moves, shifts, drifters } of windows) {
    for (const group of groups) note(group.id, group.size, group.name);
    for (const [former, , count] of moves) if (former !== NO_GROUP) note(former, count);
    for (const shift of shifts) note(shift.group_shifted, 1);
    for (const drifter of drifters)
      for (const id of [drifter.group_left, drifter.group_joined]) note(id ?? NO_GROUP, 1);
  }
  const touched = windows.flatMap((window) => window.drifters.flatMap((d) => [d.group_left, d.group_joined]));
  const shifted = windows.flatMap((window) => window.shifts.map((shift) => shift.group_shifted));
  const weight = ({ id, most }) =>
    id === NO_GROUP || shifted.includes(id)
      ? Infinity
      : most * (1 + touched.filter((other) => other === id).length);
  const ranked = [...found.values()]
    .map((lane) => ({ ...lane, weight: weight(lane) }))
    .sort((a, b) => b.weight - a.weight || a.id - b.id);
  const [kept, rest] = [neighbourly(ranked.slice(0, FLOW.mostLanes), windows), ranked.slice(FLOW.mostLanes)];
  if (rest.length)
    kept.push({ id: OTHER_GROUPS, most: rest[0].most, name: counted(rest.length, "other group") });
  return new Map(kept.map((lane) => [lane.id, lane]));
}

/** Groups that trade many members lie side by side, so that few ribbons cross others. Otherwise by id. */
function neighbourly(lanes, windows) {
  const traffic = new Map();
  const pair = (a, b) => `${Math.min(a, b)} ${Math.max(a, b)}`;
  for (const [former, group, count] of windows.flatMap((window) => window.moves)) {
    const key = pair(former, group);
    if (count > 1) traffic.set(key, (traffic.get(key) ?? 0) + count);
  }
  const waiting = lanes.filter(({ id }) => id >= 0).sort((a, b) => b.id - a.id);
  const placed = [];
  const between = (a, b) => traffic.get(pair(a.id, b.id)) ?? 0;
  const pull = (lane) => sum(placed.map((other, place) => between(lane, other) / (placed.length - place)));
  while (waiting.length) placed.push(...waiting.splice(waiting.indexOf(highest(waiting, pull)), 1));
  return [...placed, ...lanes.filter(({ id }) => id < 0)];
}

function laneTitle({ id, name, middle }, scope, room) {
  if (id < 0) return svg("text.quiet", { x: 26, y: middle }, id === NO_GROUP ? "like no group" : name);
  return svgLink(
    `${groupTitle(id)}: ${name}`,
    { href: groupUrl(id, scope) },
    svg("text.id", { x: 18, y: middle }, id),
    svg("text", { x: 26, y: middle }, shorten(name, Math.floor((room - 48) / 6.7))),
  );
}

function windowTitle(start, x, y, windows) {
  const [day, time = "00:00"] = when(start).split(" ");
  const isDaily = windows.every((window) => !when(window.start).includes(" "));
  const lines = isDaily ? [day.slice(0, 4), day.slice(5)] : [day.slice(5), time];
  return lines.map((line, row) => svg("text.date", { x, y: y + 7 + row * 13 }, line));
}

function groupBars({ start, groups }, column, { laneOf, scale, x, scope }) {
  const drawn = groups.filter(({ id }) => laneOf(id).id === id);
  return drawn.map(({ id, name, size }) => {
    const height = Math.max(2, size * scale);
    const corner = { x: x(column) - FLOW.node / 2, y: laneOf(id).middle - height / 2 };
    return svgLink(
      `${groupTitle(id)} (${name}) in ${when(start)}: ${counted(size, "member")}`,
      { href: groupUrl(id, scope, start), tabindex: -1, style: groupColour(id) },
      svg("rect.node", { ...corner, width: FLOW.node, height, rx: 1.5 }),
    );
  });
}

function ribbons({ moves }, column, { laneOf, scale, x }) {
  const known = moves.filter(([former, group]) => former !== NO_GROUP && group !== NO_GROUP);
  const total = (list, side, id) => sum(list.filter((move) => move[side] === id).map((move) => move[2]));
  const isThick = ([former, , count]) => count > 1 && count >= FLOW.leastShare * total(known, 0, former);
  const hasOwnLane = ([former, group]) => laneOf(former).id === former || laneOf(group).id === group;
  const drawn = known.filter((move) => (move[0] === move[1] || isThick(move)) && hasOwnLane(move));
  // At each end the ribbons lie side by side, in the order of the lanes at their other end.
  const edge = (move, side) => {
    const above = drawn.filter((other) => laneOf(other[1 - side]).middle < laneOf(move[1 - side]).middle);
    const offset = total(above, side, move[side]) - total(drawn, side, move[side]) / 2;
    return laneOf(move[side]).middle + offset * scale;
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

function shiftMarks({ start, shifts }, column, { laneOf, x }) {
  return shifts.map(({ id, group_shifted: group }) => {
    const label = `${groupTitle(group)} shifted in ${when(start)}`;
    const diamond = `M${x(column)},${laneOf(group).middle - 8} l8,8 -8,8 -8,-8 Z`;
    return svgLink(label, { href: url("alerts", id), class: "shifted" }, svg("path", { d: diamond }));
  });
}

function drifterLines({ start, drifters }, column, { laneOf, x, isSparse }) {
  const seen = new Map();
  return drifters.map(({ id, entity, group_left, group_joined }) => {
    const [from, to] = [laneOf(group_left), laneOf(group_joined)];
    const turn = seen.get(to) ?? 0;
    seen.set(to, turn + 1);
    // Those who reach the same lane line up before its bar, so that each can be picked.
    const [endX, endY] = [x(column) - 9 - (turn % 5) * 8, to.middle + (Math.floor(turn / 5) % 2) * 7];
    const nameY = endY + (turn ? 12 : -12) * (from.middle < to.middle ? -1 : 1);
    return svgLink(
      `${entity} left group ${group_left} in ${when(start)}`,
      { href: url("alerts", id), class: "drifter", tabindex: -1 },
      column > 0 && svg("path", { d: `M${curve(x(column - 1) + FLOW.node / 2, from.middle, endX, endY)}` }),
      svg("circle", { cx: endX, cy: endY, r: 3.5 }),
      isSparse && turn < 2 && svg("text", { x: endX, y: nameY }, shorten(entity, 12)),
    );
  });
}

function curve(x0, y0, x1, y1) {
  const middle = (x0 + x1) / 2;
  return `${x0},${y0} C${middle},${y0} ${middle},${y1} ${x1},${y1}`;
}
