// Menus, boxes and forms.

/** `choices` are pairs of a value and its text. */
function select(label, attributes, choices, chosen) {
  const options = choices.map(([value, text]) => el("option", { value, selected: value === chosen }, text));
  return el("select", { "aria-label": label, ...attributes }, options);
}

function input(label, attributes) {
  return el("input", { "aria-label": label, placeholder: label, ...attributes });
}

/** `act` gets the fields that were filled in, by their names. */
function form(act, ...content) {
  const onsubmit = (event) => {
    event.preventDefault();
    act(Object.fromEntries([...new FormData(event.target)].filter(([, value]) => value)));
  };
  return el("form.controls", { onsubmit }, content);
}

/** The present view with one parameter set as the user has chosen, from its first page. */
function chosenUrl(parameter, event) {
  return varied({ [parameter]: event.target.value, offset: null });
}

/** A menu that sets one parameter of the URL. */
function menu(label, parameter, choices, chosen = here().parameters[parameter] ?? "") {
  return select(
    label,
    { onchange: (event) => location.assign(chosenUrl(parameter, event)) },
    choices,
    chosen,
  );
}

function fieldMenu(chosen) {
  return hasSeveralFields() && menu("Field", "field", [["", "All fields"], ...fieldChoices()], chosen);
}

function fieldChoices() {
  return run.entity_fields.map((field) => [field, field]);
}

function dayInput(label, parameter) {
  const onchange = (event) => location.replace(chosenUrl(parameter, event));
  const day = el("input", { type: "date", value: here().parameters[parameter], onchange });
  return el("label.controls", el("span.quiet", label), day);
}

function searchBox(label) {
  const oninput = (event) => {
    history.replaceState(history.state, "", chosenUrl("search", event));
    showSoon();
  };
  return input(label, { type: "search", value: here().parameters.search ?? "", oninput });
}
