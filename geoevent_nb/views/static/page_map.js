// A saved page's own map: fences and marks on a canvas, with no tiles.

import { button, element } from "./dom.js";
import { projection } from "./labels.js";

const CLICK_SLACK = 4; // Pixels that the pointer may move in a click.

export class PageMap {
  /** `look` gets the view that the user asks for, and `click` a pixel. */
  constructor(index, look, click) {
    this.look = look;
    this.canvas = element("canvas", {
      onpointerdown: (event) => {
        this.canvas.setPointerCapture(event.pointerId);
        this.grip = { x: event.offsetX, y: event.offsetY, view: this.view };
      },
      onpointermove: (event) => this.canvas.hasPointerCapture(event.pointerId) && this.drag(event),
      onpointerup: ({ offsetX, offsetY }) => this.grip && !this.grip.hasMoved && click([offsetX, offsetY]),
      ondblclick: ({ offsetX, offsetY }) => this.zoom(1, [offsetX, offsetY]),
    });
    const zoom = (label, words, by) => button("", { "aria-label": label }, () => this.zoom(by), words);
    const buttons = element("div.ge-zoom", null, zoom("Zoom in", "+", 1), zoom("Zoom out", "−", -1));
    this.box = element(`div.ge-map.ge-side-${index}`, null, this.canvas, buttons);
  }

  get size() {
    return [this.box.clientWidth, this.box.clientHeight];
  }

  draw({ view, drawn }, fences, { symbols, tones }) {
    this.view = view;
    const [width, height] = this.size;
    [this.canvas.width, this.canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    const context = this.canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    context.lineJoin = "round";
    const { pixel } = projection(view, width, height);
    for (const fence of fences) paint(context, pixel, fence, { ...symbols.fence, colour: tones[fence.tone] });
    for (const each of drawn) paint(context, pixel, each, symbols[each.symbol]);
  }

  drag({ offsetX, offsetY }) {
    const [across, down] = [offsetX - this.grip.x, offsetY - this.grip.y];
    this.grip.hasMoved ||= Math.hypot(across, down) > CLICK_SLACK;
    if (!this.grip.hasMoved) return;
    const [longitude, latitude] = projection(this.grip.view, 0, 0).place([-across, -down]);
    this.look({ ...this.grip.view, longitude, latitude });
  }

  zoom(by, centre = this.size.map((each) => each / 2)) {
    const [longitude, latitude] = projection(this.view, ...this.size).place(centre);
    this.look({ longitude, latitude, zoom: Math.min(Math.max(this.view.zoom + by, 0), 22) });
  }
}

function paint(context, pixel, { marks, lines, area }, symbol) {
  const around = ([x, y]) => symbol.corners.map(([across, up]) => [x + across, y - up]);
  const paths = marks ? marks.map(pixel).map(around) : (lines ?? area).map((path) => path.map(pixel));
  context.beginPath();
  for (const [first, ...rest] of paths) {
    context.moveTo(...first);
    for (const point of rest) context.lineTo(...point);
    if (!lines) context.closePath();
  }
  Object.assign(context, { fillStyle: symbol.inside ?? symbol.colour, strokeStyle: symbol.colour, lineWidth: symbol.weight });
  context.setLineDash(symbol.dashes?.split(" ").map(Number) ?? []);
  context.globalAlpha = symbol.fill;
  if (!lines) context.fill(area ? "evenodd" : "nonzero");
  context.globalAlpha = 1;
  context.stroke();
}
