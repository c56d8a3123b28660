// The one renderer. It draws a moment, which is plain data from views/, and tells `act` what the user asks for.
// The maps are its host's: they lie in the same grid, with the classes ge-map and ge-side-0, ge-side-1 and so on.

import { Controls } from "./controls.js";
import { button, element, refill } from "./dom.js";
import { drawLabels } from "./labels.js";
import { drawPanel } from "./panel.js";
import { drawStrip } from "./strip.js";

export class StepperView {
  constructor(root, act) {
    Object.assign(this, { root, act, sides: [], fences: [], controls: new Controls(act) });
    this.problem = element("div.ge-problem", { role: "alert" });
    root.classList.add("ge-parts");
    root.dataset.lmSuppressShortcuts = "true"; // Or JupyterLab takes the keys.
    root.addEventListener("keydown", (event) => this.press(event));
    this.resizing = new ResizeObserver(() => this.resized());
  }

  configure(setup) {
    this.setup = setup;
    this.controls.configure(setup);
    if (this.sides.length === setup.sides.length) return;
    this.sides = setup.sides.map((_, index) => {
      const part = (kind, ...children) => element(`div.ge-${kind}.ge-side-${index}`, { tabindex: -1 }, children);
      const look = button(".ge-look", {}, () => this.act("look", this.moment.isCloseUp ? "feed" : "track"));
      const labels = element("div.ge-labels");
      return { look, labels, overlay: part("overlay", labels, look), panel: part("panel"), strip: part("strip") };
    });
    const parts = this.sides.map((side) => [side.panel, setup.hasMap && side.overlay, side.strip]);
    refill(this.root, this.controls.bar, this.controls.timeBar, parts, this.problem);
    this.resizing.disconnect();
    this.resizing.observe(this.sides[0].strip);
    this.measure();
  }

  show(moment) {
    this.moment = moment;
    this.controls.show(moment);
    refill(this.problem, moment.problem);
    moment.sides.forEach((side, index) => {
      const [parts, setup] = [this.sides[index], this.setup.sides[index]];
      if (side.map) drawLabels(parts.labels, this.mapSize, side.map, this.fences[index], this.setup.symbols);
      parts.look.textContent = moment.isCloseUp ? "Whole feed" : "This track";
      drawStrip(parts.strip, this.stripWidth, side, setup, this.act);
      // A step must not take a setting from under the user's hands.
      const drawn =
        moment.tab === "settings" &&
        JSON.stringify([side.node, setup.settings, side.record?.counts[`node ${side.node}`]?.[2], moment.problem]);
      if (!drawn || drawn !== parts.drawn) drawPanel(parts.panel, side, { ...setup, index }, moment, this.act);
      parts.drawn = drawn;
    });
  }

  resized() {
    this.measure();
    if (this.moment) this.show(this.moment);
    if (this.mapSize.every(Boolean)) this.act("size", this.mapSize);
  }

  // Not at each step, since asking makes the browser lay the page out.
  measure() {
    const [{ labels, strip }] = this.sides;
    [this.mapSize, this.stripWidth] = [[labels.clientWidth, labels.clientHeight], strip.clientWidth];
  }

  press(event) {
    if (event.target.closest("input, select") || event.altKey || event.ctrlKey || event.metaKey) return;
    if (!this.controls.press(event)) return;
    event.preventDefault();
    event.stopPropagation();
  }

  close() {
    this.controls.pause();
    this.resizing.disconnect();
  }
}
