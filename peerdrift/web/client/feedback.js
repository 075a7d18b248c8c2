// Giving labels and silences. A report cannot, so it shows the command that does.

const SPANS = { "1h": "an hour", "1d": "a day", "1w": "a week", "1mo": "a month", "1y": "a year" };

function takesFeedback() {
  return !REPORT && run.mode !== "replay";
}

/** It makes one change for each of the `bodies`. */
async function tell(change, ...bodies) {
  try {
    const answers = [];
    for (const body of bodies) answers.push((await tellServer(change, body)).message);
    announce(answers[0] + (answers[1] ? ` The same goes for the rest of its story.` : ""));
  } catch (error) {
    complain(error);
  }
  await show();
}

/** The second click of a double one would land on whatever has taken the button's place. */
function onSingleClick(act) {
  return (event) => event.detail < 2 && act();
}

function takesLabel(alert) {
  return alert.was_raised && !alert.type.startsWith("pipeline") && run.mode !== "replay";
}

/** It gives all the `alerts` one label. Without `is_true` it clears theirs. */
function labelButton(text, key, alerts, is_true, everybody = false) {
  const bodies = alerts.map(({ id }) => (is_true == null ? { id } : { id, is_true, everybody }));
  const isGiven = alerts.every((alert) => alert.label === is_true && alert.everybody === everybody);
  const onclick = onSingleClick(() => tell(is_true == null ? "unlabel" : "label", ...bodies));
  const isIdle = is_true == null && alerts.every((alert) => alert.label == null);
  const pressed = is_true != null && String(isGiven);
  return el("button", { "aria-pressed": pressed, "aria-keyshortcuts": key, disabled: isIdle, onclick }, text);
}

/** `rest` are the other alerts of its story, which get the same label unless the URL says otherwise. */
function labelControls(alert, rest = []) {
  if (!takesLabel(alert)) return null;
  const command = `peerdrift label DIR ${alert.id} true|false [--everybody]`;
  if (REPORT) return el("p.quiet", "Was it real? Say so with ", el("code", command));
  const alerts = here().parameters.alone ? [alert] : [alert, ...rest];
  return el(
    "div.controls",
    el("span.quiet", "Was it real?"),
    labelButton("True", "t", alerts, true),
    labelButton("False alarm", "f", alerts, false),
    alert.entities.some(Boolean) && labelButton("False for everybody", null, alerts, false, true),
    labelButton("Clear", "c", alerts),
    rest.length > 0 &&
      menu("What to label", "alone", [
        ["", `all ${rest.length + 1} alerts of its story`],
        ["1", "this alert alone"],
      ]),
  );
}

function labelColumn() {
  const cell = (alert) => {
    const story = [alert, ...(alert.rest ?? [])];
    return (
      takesLabel(alert) && [
        labelButton("True", "t", story, true),
        labelButton("False", "f", story, false),
        labelButton("Clear", "c", story),
      ]
    );
  };
  return takesFeedback() && { title: "Was it real?", kind: "labelling", cell };
}

function spanMenu() {
  const choices = Object.entries(SPANS).map(([value, text]) => [value, `for ${text}`]);
  return select("How long", { name: "span" }, choices, "1d");
}

/** `choices` are pairs of a text and the parts of a silence. */
function silenceControls(choices, about) {
  const { population, field } = scopeOf(about);
  const silence = ({ choice = 0, span }) =>
    tell("silence", {
      ...choices[choice][1],
      field: "entity" in choices[choice][1] || "group" in choices[choice][1] ? field : null,
      population: run.fields?.partition_by ? population : null,
      span,
    });
  const texts = choices.map(([text], value) => [value, shorten(text, 40)]);
  const what = select("What to silence", { name: "choice" }, texts);
  return takesFeedback() && form(silence, el("button", "Silence"), what, spanMenu());
}

function silenceForm() {
  const types = Object.keys(run.kinds).filter((kind) => kind !== "pipeline");
  return form(
    (parts) => tell("silence", parts),
    input("Any entity", { name: "entity" }),
    input("Any group", { name: "group", type: "number", min: 0 }),
    run.fields?.partition_by && input(`Any ${run.fields.partition_by}`, { name: "population" }),
    hasSeveralFields() && select("Field", { name: "field" }, [["", "Any field"], ...fieldChoices()]),
    select("Type", { name: "type" }, [["", "Any type"], ...types.map((type) => [type, kindTitle(type)])]),
    spanMenu(),
    el("button", "Silence"),
  );
}
