// The one renderer. It draws a moment, which is plain data from views/, and tells `act` what the user asks for.
// The maps are its host's: they lie in the same grid, with the classes ge-map and ge-side-0, ge-side-1 and so on.

import { Controls } from "./controls.js";
import { button, element, refill, signOverflow } from "./dom.js";
import { drawLabels } from "./labels.js";
import { drawPanel } from "./panel.js";
import { drawStrips } from "./strip.js";
import { verdictOf } from "./why.js";

export class StepperView {
  constructor(root, act) {
    Object.assign(this, { root, act, sides: [], fences: [], controls: new Controls(act) });
    this.problem = element("div.ge-problem", { role: "alert" });
    this.choices = element("div.ge-services");
    root.classList.add("ge-parts");
    this.resizing = new ResizeObserver(() => this.resized());
  }

  /** Take the keys for all that is in the frame, the maps too. */
  listenIn(frame) {
    this.frame = frame;
    frame.dataset.lmSuppressShortcuts = "true"; // Or JupyterLab takes them.
    frame.tabIndex = -1;
    frame.addEventListener("keydown", (event) => this.press(event));
    frame.addEventListener("pointerup", () => this.keepKeys(), true);
  }

  /** A control that is clicked may be drawn anew, or take no focus, and the keys would go with it. */
  keepKeys() {
    if (!this.frame.contains(document.activeElement)) this.frame.focus({ preventScroll: true });
  }

  configure(setup) {
    this.setup = setup;
    this.controls.configure(setup);
    if (this.sides.length === setup.sides.length) return;
    const hadKeys = this.frame?.contains(document.activeElement);
    this.sides = setup.sides.map((_, index) => {
      const part = (kind, ...children) => element(`div.ge-${kind}.ge-side-${index}`, null, children);
      const look = button(".ge-look", {}, () => this.act("look", this.moment.isCloseUp ? "feed" : "track"));
      const labels = element("div.ge-labels");
      return { look, labels, overlay: part("overlay", labels, look), panel: part("panel"), strip: part("strip") };
    });
    const parts = this.sides.map((side) => [side.panel, setup.hasMap && side.overlay, side.strip]);
    const top = element("div.ge-top", null, this.controls.timeBar, this.problem, this.choices);
    refill(this.root, this.controls.bar, top, parts);
    this.place([0, 1].slice(0, this.sides.length));
    this.resizing.disconnect();
    this.resizing.observe(this.sides[0].strip);
    this.measure();
    if (hadKeys) this.keepKeys();
  }

  /** Two services have room side by side. The others wait behind their buttons. */
  place(shown) {
    this.shown = shown;
    this.sides.forEach(({ panel }, index) => {
      panel.dataset.place = ["left", "right"][shown.indexOf(index)] ?? "away";
    });
  }

  show(moment) {
    const hadKeys = this.frame?.contains(document.activeElement);
    this.moment = moment;
    this.controls.show(moment);
    refill(this.problem, moment.problem);
    refill(this.choices, this.sides.length > 2 && moment.sides.map((side, index) => this.choice(side, index)));
    const shown = this.shown.map((index) => ({
      parts: this.sides[index],
      side: moment.sides[index],
      setup: { ...this.setup.sides[index], index },
    }));
    for (const { parts, side, setup } of shown) {
      if (side.map) drawLabels(parts.labels, this.mapSize, side.map, this.fences[setup.index], this.setup.symbols);
      parts.look.textContent = moment.isCloseUp ? "Whole feed" : "This track";
      // A step must not take a setting from under the user's hands.
      const drawn =
        moment.tab === "settings" &&
        JSON.stringify([side.node, setup.settings, side.counts[`node ${side.node}`]?.[2], moment.problem, moment.fix]);
      if (!drawn || drawn !== parts.drawn) drawPanel(parts.panel, side, setup, moment, this.act);
      parts.drawn = drawn;
    }
    drawStrips(shown, this.stripWidth, moment, this.act);
    requestAnimationFrame(() => this.root.querySelectorAll(".ge-tab, .ge-grid").forEach(signOverflow));
    if (hadKeys) this.keepKeys();
  }

  /** A service's title and what it did now. A click shows it beside the first, or beside the shown one last clicked. */
  choice(side, index) {
    const { mark, title } = verdictOf(side, this.moment);
    const name = this.setup.sides[index].title;
    const choose = () => {
      this.latest = this.shown.includes(index) ? index : this.latest;
      const kept = this.shown.includes(this.latest) ? this.latest : this.shown[0];
      if (!this.shown.includes(index)) this.place([kept, index].sort());
      this.show(this.moment);
    };
    const attributes = {
      title: `${name}: ${title}`,
      "data-id": `service ${index}`,
      "aria-pressed": String(this.shown.includes(index)),
    };
    const words = element("span", null, element("b", null, name), " ", title);
    return button(`.ge-mark.ge-${mark}`, attributes, choose, element("i"), words);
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

  /** Say what is wrong, until the next moment comes. */
  complain(words) {
    this.controls.pause();
    refill(this.problem, words);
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
