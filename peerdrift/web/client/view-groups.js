// #/groups and #/groups/ID.

async function groupsView({ population, field, window }) {
  const populations = run.fields?.partition_by ? await ask("populations") : [];
  population ??= populations[0] ?? "";
  const scope = scopeOf({ population, field });
  const [flow, groups] = await Promise.all([ask("flow", { ...scope, window }), ask("groups", scope)]);
  const names = [...new Set([...populations, population])];
  const choices = names.map((name) => [name, populationWords(name) || "none"]);
  const listed = [
    { ...textColumn("Group", "id"), cell: ({ id }) => groupLink(id, scope) },
    textColumn("Telling values", "name", "wide"),
    numberColumn("Members, on average", "usual_size"),
    numberColumn("Windows", "windows"),
    timeColumn("Last seen", "last_window"),
  ];
  return [
    heading("Groups", "Entities that behave alike, found anew in every window"),
    el(
      "div.controls",
      hasSeveralFields() && menu("Field", "field", fieldChoices(), scope.field),
      populations.length > 0 && menu("Population", "population", choices, population),
    ),
    flow?.windows.some(({ groups }) => groups.length)
      ? await flowCards(flow)
      : card("Flow", null, el("p.empty", "There are no groups to draw here.")),
    tableCard("All groups", listed, groups),
  ];
}

async function flowCards(flow) {
  const { windows, earlier, later } = flow;
  const turn = (text, window) => link(window && varied({ window }), text);
  const drifts = sum(windows.map((window) => window.drifts));
  const [drawn, shifts] = ["drifters", "shifts"].map(
    (part) => windows.flatMap((window) => window[part]).length,
  );
  const legend = el(
    "p.legend",
    el("span.key.ribbons", `members, and moves of at least ${percent(FLOW.leastShare)} of a group`),
    el("span.key.drifters", drawn < drifts && `the highest ${figure(drawn)} of `, counted(drifts, "drifter")),
    shifts > 0 && el("span.key.shifts", counted(shifts, "group shift")),
  );
  const span = { since: windows[0].start, before: justAfter(windows.at(-1).start) };
  const filters = { type: "entity.drifted", ...scopeOf(flow), ...span, sort: "risk" };
  const layout = { limit: HIGHEST_SHOWN, empty: "Nobody left their group." };
  const turns = (earlier || later) && el("span.pager", turn("Earlier", earlier), turn("Later", later));
  return [
    card("Flow", turns, legend, flowDiagram(flow)),
    await alertsCard("Drifters in these windows", filters, layout),
  ];
}

async function groupView(name, { window: asked, ...parameters }) {
  const scope = scopeOf(parameters);
  const id = Number(name);
  const known = /^\d{1,15}$/.test(name) && (await ask("group", { id, ...scope }));
  if (!known) return notFound(`Group ${name}`);
  const start = asked ?? fullWindow(known.sizes);
  const moved = ({ former_group }) =>
    former_group === id ? "stayed" : former_group === NO_GROUP ? "new" : `from group ${former_group}`;
  const ofItsWindow = ({ value, cell = value, ...column }) => ({
    ...column,
    value: ({ windows }) => value(windowRow(windows[0])),
    cell: ({ windows }) => cell(windowRow(windows[0])),
  });
  const listed = [
    { ...textColumn("Entity", "entity"), cell: (row) => entityLink(row, start) },
    ...[{ title: "Came", kind: "time", value: moved }, ...verdictColumns()].map(ofItsWindow),
  ];
  const empty = omissions() ? "This report holds none of them." : "It has none in this window.";
  const [flow, members, alerts] = await Promise.all([
    ask("flow", { ...scope, window: start }),
    listCard("Members", listed, "members", { id, ...scope, window: start }, { empty }),
    alertsCard("Its shifts, and who left or joined", { group: id, ...scope }, { limit: HIGHEST_SHOWN }),
  ]);
  const groups = flow?.windows.find((window) => window.start === start)?.groups;
  const group = groups?.find((group) => group.id === id);
  const telling = ([value, share]) => el("li", valueText(value), shareBar(share, groupColour(id)));
  return [
    heading(
      [groupTitle(id), group && el("span.quiet", ` ${group.name}`)],
      hasSeveralFields() && scope.field,
      populationWords(scope.population),
      `${group ? `${counted(group.size, "member")} in ` : ""}the window of ${when(start)}`,
      link(groupUrl(null, scope, start), "See the flow"),
    ),
    columns(
      card(
        "Telling values",
        el("span.quiet", "Share of its records"),
        group
          ? el("ul.shares", Object.entries(group.telling_values).map(telling))
          : el("p.empty", "None for this window."),
      ),
      card(
        "Members in each window",
        null,
        sizeChart(known, start),
        el("div.actions", silenceControls([[`group ${id}`, { group: id }]], scope)),
      ),
    ),
    alerts,
    members,
  ];
}

/** The latest window, unless the group has shrunk to less than half there, as it does when one is cut short. */
function fullWindow(sizes) {
  const [[before, usual], [last, size]] = [sizes.at(-2) ?? sizes[0], sizes.at(-1)];
  return size < usual / 2 ? before : last;
}

function sizeChart({ id, sizes }, chosen) {
  const place = sizes.findIndex(([start]) => start === chosen);
  const shown = around(sizes, place < 0 ? sizes.length : place, 40);
  const most = Math.max(...shown.map(([, size]) => size));
  const bar = ([start, size]) =>
    chartBar(size / most, {
      href: varied({ window: start, offset: null }),
      title: `${when(start)}: ${counted(size, "member")}`,
      "aria-current": start === chosen,
      class: start !== chosen && "faded",
    });
  const ends = [when(shown[0][0]), `up to ${figure(most)}`, when(shown.at(-1)[0])];
  return [el("div.sizes", { style: groupColour(id) }, shown.map(bar)), el("p.ends", each("span", ends))];
}
