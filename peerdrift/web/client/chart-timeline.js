// Volume and alerts over time, in lanes that share one axis. Widths are percentages, so it fits any screen.

const TICK_ROOM = 150; // pixels from one date on an axis to the next

/** `kinds` are the types of alert that get a lane. */
function timeline(bars, kinds) {
  const place = timeScale(bars.flatMap((bar) => [bar.start, bar.end]));
  const box = (bar) => `left: ${place(bar.start)}%; width: ${place(bar.end) - place(bar.start)}%`;
  const drawLane = (type) => {
    const { noun, tone } = type ? kindOf(type) : { noun: "record", tone: "volume" };
    const count = (bar) => (type ? countOfKind(bar.alerts, type) : bar.records);
    const most = Math.max(...bars.map(count));
    const drawBar = (bar) => {
      const title = `${when(bar.start)}: ${counted(count(bar), noun)}${bar.open ? " so far" : ""}`;
      const href = type && url("alerts", null, { type, since: bar.start, before: bar.end });
      return chartBar(count(bar) / most, { href, title, class: bar.open && "faded", style: box(bar) });
    };
    return [
      el("div.lane-title", `${sentenceCase(noun)}s`, el("small", most ? `up to ${figure(most)}` : "none")),
      el("div.lane", { class: tone }, bars.filter(count).map(drawBar)),
    ];
  };
  const ticks = axis(bars.map((bar) => [place(bar.start), bar.start]));
  return el("div.timeline", { class: bars.length > 50 && "dense" }, [null, ...kinds].map(drawLane), ticks);
}

function chartBar(share, attributes) {
  return el("a.bar", attributes, el("span", { style: `height: ${share * 100}%` }));
}

/** Each of the ordered `edges` as a percentage. A long gap is shortened, or one stray date would take it all. */
function timeScale(edges) {
  const steps = edges.map((iso, index) => (index ? Date.parse(iso) - Date.parse(edges[index - 1]) : 0));
  const widths = steps.filter((_, index) => index % 2).sort((a, b) => a - b);
  const longest = widths[widths.length >> 1] * Math.max(widths.length / 4, 2);
  let total = 0;
  const places = new Map(edges.map((iso, index) => [iso, (total += Math.min(steps[index], longest))]));
  return (iso) => (places.get(iso) / total) * 100;
}

/** `marks` are pairs of a percentage and a time. Those that would crowd the one before are skipped. */
function axis(marks, margin = 60) {
  const gap = (TICK_ROOM / (chartWidth() - (innerWidth > 700 ? margin : 60))) * 100;
  let free = 0;
  const kept = marks.filter(
    ([place], index) => place >= free && (!index || place < 100 - gap * 0.6) && (free = place + gap),
  );
  const ticks = kept.map(([place, iso]) => el("span", { style: `left: ${place}%` }, when(iso)));
  return el("div.axis", ticks);
}

/** The room inside a card that spans the page. */
function chartWidth() {
  return document.querySelector("main").clientWidth - (innerWidth > 700 ? 90 : 50);
}
