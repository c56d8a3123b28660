// Elements built from parts. Text only ever becomes a text node, so users' values cannot turn into markup.

const SVG_TAGS = new Set(["svg", "g", "path", "rect", "text", "title", "polyline"]);

/** `element("div.a.b", {title, onclick}, ...children)`. Null and false are left out, and lists are flattened. */
export function element(selector, attributes, ...children) {
  const [name, ...classes] = selector.split(".");
  const made = SVG_TAGS.has(name)
    ? document.createElementNS("http://www.w3.org/2000/svg", name)
    : document.createElement(name);
  made.classList.add(...classes.filter(Boolean));
  for (const [key, value] of Object.entries(attributes ?? {})) {
    if (value == null || value === false) continue;
    if (key.startsWith("on")) made.addEventListener(key.slice(2), value);
    else if (key === "style") made.style.cssText = value;
    else made.setAttribute(key, value === true ? "" : value);
  }
  made.append(...present(children));
  return made;
}

/** Replace an element's children. The control with the same `data-id` keeps the keyboard's focus. */
export function refill(parent, ...children) {
  const focused = parent.contains(document.activeElement) ? document.activeElement.dataset.id : null;
  parent.replaceChildren(...present(children));
  if (!focused) return;
  const controls = [...parent.querySelectorAll("[data-id]")];
  controls.find((each) => each.dataset.id === focused)?.focus({ preventScroll: true });
}

/** A button that acts on press, since a playing Stepper may replace it before the mouse comes up. */
export function button(selector, attributes, action, ...children) {
  const onmousedown = (event) => event.button === 0 && action();
  const onclick = (event) => event.detail === 0 && action();
  return element(`button${selector}`, { type: "button", ...attributes, onmousedown, onclick }, ...children);
}

/** A symbol's mark, or a stroke of its line, as the map draws it. */
export function swatch(symbol) {
  const reach = Math.max(7, ...(symbol.corners ?? []).flat().map((each) => Math.abs(each) + symbol.weight));
  const path = element("path", {
    d: symbol.corners ? `M${symbol.corners.map(([x, y]) => `${x} ${-y}`).join("L")}z` : "M-7 0H7",
    stroke: symbol.colour,
    "stroke-width": symbol.weight,
    "stroke-dasharray": symbol.dashes,
    fill: symbol.inside ?? symbol.colour,
    "fill-opacity": symbol.fill,
  });
  return element("svg.ge-swatch", { viewBox: `${-reach} ${-reach} ${2 * reach} ${2 * reach}` }, path);
}

/** Where a box scrolls, say so: a thin scroll bar is easy to miss, and some systems draw none. */
export function signOverflow(box) {
  const update = () => {
    const isCut = box.scrollHeight - box.scrollTop - box.clientHeight > 6;
    box.parentElement?.classList.toggle("ge-has-more", isCut);
    box.parentElement?.classList.toggle("ge-has-earlier", box.scrollTop > 6);
  };
  box.onscroll = update;
  update();
}

export const grouped = new Intl.NumberFormat("en-US").format;

export const counted = (number, noun) => `${grouped(number)} ${noun}${number === 1 ? "" : "s"}`;

/** From milliseconds since the epoch, in UTC. */
export const timeOfDay = (time) =>
  new Date(time)
    .toISOString()
    .slice(11, 23)
    .replace(/\.?0{1,3}$/, "");

export const dayOf = (time) => new Date(time).toUTCString().slice(5, 11).replace(/^0/, "");

/** How many of a sorted list's values are below this one. */
export function countBelow(sorted, value, valueAt = (each) => each) {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (valueAt(sorted[middle]) < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

function present(children) {
  return children.flat(Infinity).filter((child) => child != null && child !== false && child !== "");
}
