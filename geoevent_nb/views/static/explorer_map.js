// What lies over the Explorer's map: labels, the legend, and the tools that draw and edit a fence.

import { button, element, refill } from "./dom.js";
import { handlesOf, isComplete, outlineOf, started } from "./explorer_shapes.js";
import { drawLabels, projection } from "./labels.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const TOOLS = {
  polygon: ["Polygon", "Click each corner, then the first. Keys: arrows, Space."],
  box: ["Box", "Drag from corner to corner. Keys: arrows, Space."],
  circle: ["Circle", "Drag from the centre. Keys: arrows, Space."],
};
const REACH = 7; // Pixels.
const LETTER = 6.8;

export class MapOverlay {
  constructor({ symbols }, act, onTool) {
    Object.assign(this, { symbols, act, onTool, size: [0, 0], tool: null, draft: null });
    this.labels = element("div.ge-labels");
    this.visits = element("div.ge-labels");
    this.outline = element("path");
    this.handles = element("div.ge-handles");
    this.cursor = element("i.ge-cursor");
    this.tools = element("div.ge-tools");
    const paper = element("div.ge-paper", {
      onpointerdown: (event) => {
        if (event.button) return;
        paper.setPointerCapture(event.pointerId);
        this.pressedAt = this.pixelOf(event);
        this.place(this.pressedAt);
      },
      onpointermove: (event) => this.point(this.pixelOf(event)),
      onpointerup: (event) => {
        const at = this.pixelOf(event);
        if (this.draft && this.tool !== "polygon" && !isNear(at, this.pressedAt)) this.place(at);
      },
    });
    this.box = element(
      "div.ge-overlay",
      {
        tabindex: 0,
        role: "application",
        "aria-label": "Map. The arrows move it, and plus and minus zoom.",
        onkeydown: (event) => !event.target.closest(".ge-tools, .ge-look") && this.press(event) && event.preventDefault(),
      },
      this.labels,
      this.visits,
      paper,
      element("svg.ge-sketch", null, this.outline),
      this.handles,
      this.cursor,
      this.tools,
      button(".ge-look", {}, () => act("home"), "Whole feed"),
    );
  }

  measure() {
    const size = [this.box.clientWidth, this.box.clientHeight];
    if (String(size) === String(this.size)) return;
    this.size = size;
    window.dispatchEvent(new Event("resize")); // Leaflet measures itself only then.
    this.act("size", size);
  }

  show({ map, legend, editing }, visits, fences, isSettled) {
    if (isSettled) this.view = map.view;
    this.projection = projection(map.view, ...this.size);
    drawLabels(this.labels, this.size, map, fences, this.symbols);
    this.labels.querySelector(".ge-legend").prepend(...colourKeys(legend));
    refill(this.visits, this.visitLabels(visits));
    if (this.isDragging) return;
    this.editing = editing;
    this.drawShape();
  }

  /** Beside each fence, on the side that has room, and clear of one another. */
  visitLabels(visits) {
    const [[width, height], taken] = [this.size, []];
    return visits.map(({ words, tone, corners }) => {
      const [xs, ys] = [0, 1].map((axis) => corners.map((corner) => this.projection.pixel(corner)[axis]));
      const [left, right, top, bottom] = [Math.min(...xs), Math.max(...xs), Math.min(...ys), Math.max(...ys)];
      if (right < 0 || left > width || bottom < 0 || top > height) return null;
      const span = LETTER * words.length + 10;
      const x = [right + 10, left - 10 - span].find((each) => each > 0 && each + span < width) ?? (width - span) / 2;
      let y = Math.min(Math.max((top + bottom) / 2 - 9, 60), height - 50);
      while (taken.some((other) => Math.abs(other[1] - y) < 20 && x < other[0] + other[2] && other[0] < x + span)) y += 20;
      taken.push([x, y, span]);
      const side = x < left ? `right: ${width - x - span}px` : `left: ${x}px`;
      return element(`span.ge-label.ge-fence-label.ge-visits.ge-tone-${tone}`, { style: `${side}; top: ${y}px` }, words);
    });
  }

  /** Begin to draw with a tool, or with null stop. */
  choose(tool) {
    [this.tool, this.draft] = [tool, null];
    this.box.classList.toggle("ge-drawing", Boolean(tool));
    const choice = ([name, [words]]) =>
      button("", { "data-id": name, "aria-pressed": String(name === tool) }, () => this.choose(name), words);
    refill(this.tools, tool && [Object.entries(TOOLS).map(choice), element("span", null, TOOLS[tool][1])]);
    this.point(this.size.map((length) => length / 2));
    if (tool) setTimeout(() => this.box.focus({ preventScroll: true })); // After the press has focused its button.
    this.onTool();
  }

  /** Whether the fence that was last sent was a new one. It says so once. */
  takeNewFence() {
    const { isNew } = this;
    this.isNew = false;
    return isNew;
  }

  pixelOf({ clientX, clientY }) {
    const { left, top } = this.labels.getBoundingClientRect();
    return [clientX - left, clientY - top];
  }

  point(pixel) {
    this.pointer = pixel;
    this.cursor.style.cssText = `left: ${pixel[0]}px; top: ${pixel[1]}px`;
    this.drawShape();
  }

  /** A click, or Space, while drawing. */
  place(pixel) {
    const place = this.projection.place(pixel);
    const isAt = (point) => isNear(pixel, this.projection.pixel(point));
    if (!this.draft) this.draft = [place];
    else if (!isAt(this.draft[0]) && !isAt(this.draft.at(-1))) this.draft.push(place);
    else if (this.tool === "polygon") return this.finish();
    if (this.tool !== "polygon") this.finish();
    this.drawShape();
  }

  finish() {
    if (!this.draft || !isComplete(this.tool, this.draft)) return;
    const { points, radius } = started(this.tool, this.draft);
    this.isNew = true;
    this.choose(null);
    this.act("fence", { points, radius });
  }

  drawShape(shape = this.editing?.shape) {
    if (!this.projection) return;
    const { pixel, place } = this.projection;
    const shown = this.tool ? this.draft && started(this.tool, [...this.draft, place(this.pointer)]) : shape;
    this.outline.setAttribute("d", shown ? `M${outlineOf(shown).map(pixel).join("L")}z` : "");
    const at = (point) => `left: ${pixel(point)[0]}px; top: ${pixel(point)[1]}px`;
    if (this.tool) refill(this.handles, this.draft?.map((point) => element("i", { style: at(point) })));
    else if (this.isDragging) for (const each of this.handles.children) each.hidden = each !== this.isDragging;
    else refill(this.handles, shown && handlesOf(shown).map((each, number) => this.handle(each, number, at(each.at))));
  }

  /** The mouse drags it, and the arrows move it. */
  handle({ kind, words, at, moved, without }, number, style) {
    const send = ({ points, radius }) => this.act("fence", { name: this.editing.name, points, radius });
    const made = element(`button.ge-${kind}`, {
      type: "button",
      style,
      title: words,
      "aria-label": words,
      "data-id": `handle ${number}`,
      onpointerdown: (event) => {
        made.setPointerCapture(event.pointerId);
        [this.isDragging, this.pressedAt] = [made, this.pixelOf(event)];
      },
      onpointermove: (event) => {
        if (this.isDragging !== made) return;
        const [x, y] = this.pixelOf(event);
        made.style.cssText = `left: ${x}px; top: ${y}px`;
        this.drawShape(moved(this.projection.place([x, y])));
      },
      onpointerup: (event) => {
        const pixel = this.pixelOf(event);
        this.isDragging = null;
        if (isNear(pixel, this.pressedAt, 2)) this.drawShape();
        else send(moved(this.projection.place(pixel)));
      },
      onkeydown: (event) => {
        const [arrow, isDelete] = [stepOf(event, 4), ["Delete", "Backspace"].includes(event.key)];
        if (!arrow && !(isDelete && without)) return;
        event.preventDefault();
        event.stopPropagation();
        const [x, y] = this.projection.pixel(at);
        this.editing.shape = arrow ? moved(this.projection.place([x + arrow[0], y + arrow[1]])) : without;
        send(this.editing.shape);
        this.drawShape();
      },
    });
    return made;
  }

  /** Whether the key was one of ours. */
  press(event) {
    const { key } = event;
    const [arrow, zoom] = [stepOf(event, this.tool ? 10 : 60), { "+": 1, "=": 1, "-": -1 }[key]];
    const drawing = {
      " ": () => this.place(this.pointer),
      Enter: () => (this.tool === "polygon" ? this.finish() : this.place(this.pointer)),
      Escape: () => this.choose(null),
      Backspace: () => {
        this.draft = this.draft?.length > 1 ? this.draft.slice(0, -1) : null;
        this.drawShape();
      },
    };
    const editing = { Delete: () => this.act("delete"), Escape: () => this.act("unselect") };
    const keys = this.tool ? drawing : this.editing ? editing : {};
    if (zoom) this.look({ zoom: Math.min(Math.max(this.view.zoom + zoom, 0), 22) });
    else if (arrow && this.tool) this.point(this.pointer.map((at, axis) => Math.min(Math.max(at + arrow[axis], 0), this.size[axis])));
    else if (arrow) {
      const [longitude, latitude] = projection(this.view, 0, 0).place(arrow);
      this.look({ longitude, latitude });
    } else if (keys[key]) keys[key]();
    else return false;
    return true;
  }

  look(change) {
    this.view = { ...this.view, ...change };
    this.act("look", this.view);
  }
}

function stepOf({ key, shiftKey }, pixels) {
  return ARROWS[key]?.map((each) => each * pixels * (shiftKey ? 4 : 1));
}

function isNear([x, y], [otherX, otherY], reach = REACH) {
  return Math.hypot(x - otherX, y - otherY) <= reach;
}

function colourKeys({ title, ramp, ends, keys = [] }) {
  const key = (...parts) => element("span.ge-key", null, parts);
  const swatch = (kind, background) => element(`i${kind}`, { style: `background: ${background}` });
  return [
    ...(title ? [element("b", null, title)] : []),
    ...(ramp ? [key(ends[0], swatch(".ge-ramp", `linear-gradient(to right, ${ramp})`), ends[1])] : []),
    ...keys.map(([words, colour]) => key(swatch("", colour), words)),
  ];
}
