// Making and updating elements. Text only ever becomes a text node, never markup.

const HANDLERS = ["onclick", "oninput", "onchange", "onsubmit"];

/** `el("a.quiet", {href}, "text")`. The attributes may be left out; null and false are skipped. */
function el(spec, ...content) {
  return fill(document.createElement(spec.split(".")[0]), spec, content);
}

function svg(spec, ...content) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", spec.split(".")[0]), spec, content);
}

/** Without an `href` it is plain text. */
function link(href, ...content) {
  return el("a", { href }, content);
}

/** A link in a drawing. Its `label` shows on hovering, and is read aloud. */
function svgLink(label, attributes, ...content) {
  return svg("a", { "aria-label": label, ...attributes }, svg("title", label), content);
}

/** An element for each of the `contents` that there is. */
function each(spec, contents) {
  return contents.filter(Boolean).map((content) => el(spec, content));
}

function fill(node, spec, content) {
  const attributes = content[0]?.constructor === Object ? content.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (value == null || value === false) continue;
    if (HANDLERS.includes(name)) node[name] = value;
    else if (name === "style")
      node.style.cssText = value; // the page's policy forbids the attribute
    else node.setAttribute(name, value);
  }
  node.classList.add(...spec.split(".").slice(1));
  for (const child of content.flat(Infinity)) if (child != null && child !== false) node.append(child);
  return node;
}

/** Change only what differs, so that focus, scrolling and half-filled forms outlive an update. */
function patchChildren(old, fresh) {
  const wanted = [...fresh.childNodes];
  while (old.childNodes.length > wanted.length) old.lastChild.remove();
  wanted.forEach((node, place) => {
    const present = old.childNodes[place];
    if (!present) old.append(node);
    else if (present.nodeName !== node.nodeName) present.replaceWith(node);
    else if (node instanceof Element) patchElement(present, node);
    else if (present.data !== node.data) present.data = node.data;
  });
}

function patchElement(old, fresh) {
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (name === "style") old.style.cssText = fresh.style.cssText;
    else if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
    if (name === "value" && old !== document.activeElement) old.value = value ?? "";
    if (name === "selected") old.selected = value !== null;
  }
  for (const name of HANDLERS) old[name] = fresh[name];
  patchChildren(old, fresh);
}
