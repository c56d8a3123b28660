// The Explorer as a notebook widget. The kernel answers each action with what to show.

import { button, counted, element, grouped, refill } from "./dom.js";
import { MapOverlay } from "./explorer_map.js";
import { drawStrip } from "./explorer_strip.js";
import { TabPanel } from "./explorer_tabs.js";
import { TimeBar } from "./explorer_time.js";
import { coverStill } from "./still.js";

const PATIENCE = 8000; // Milliseconds, as are the next two.
const BEFORE_DETAILS = 150;
const REST = 2500;
const SILENT = "Python has not answered. If its kernel is busy, wait. If it has stopped, Copy as Python keeps your work.";
const ONLY_THE_LATEST = ["window", "look"]; // A drag or a held key sends no queue of these.

class ExplorerView {
  constructor(root, setup, act) {
    Object.assign(this, { root, setup, act });
    this.timeBar = new TimeBar(setup, act);
    this.panel = new TabPanel(setup, act);
    this.overlay = setup.hasMap ? new MapOverlay(setup, act, () => this.showTools()) : null;
    this.strip = element("div.ge-strip");
    this.status = element("span.ge-status");
    this.problem = element("div.ge-problem", { role: "alert" });
    this.where = element("input", {
      "aria-label": "Where",
      placeholder: setup.example ? `Where, as in ${setup.example}` : "Where",
      title: "A condition in the Filter's language. Enter applies it.",
      spellcheck: "false",
      onkeydown: ({ key }) => key === "Enter" && this.applyCondition(),
      onchange: () => this.applyCondition(),
    });
    this.refusal = element("div.ge-problem.ge-refusal", { role: "alert" });
    this.colour = element(
      "select",
      { "aria-label": "Colour", onchange: () => act("colour", this.colour.value) },
      ["", ...setup.colours].map((value) => element("option", { value }, `Colour: ${value || "density"}`)),
    );
    this.draw = button("", {}, () => this.overlay.choose(this.overlay.tool ? null : "polygon"), "Draw a fence");
    this.copy = element("button.ge-copy", { type: "button", onclick: () => this.copyPython() }, "Copy as Python");
    const bar = element(
      "div.ge-bar",
      null,
      this.timeBar.play,
      element("span.ge-where", null, this.where, this.refusal),
      setup.colours.length > 0 && this.colour,
      setup.hasMap && this.draw,
      this.copy,
      this.status,
    );
    this.top = element("div.ge-top", null, this.timeBar.box, this.problem);
    root.classList.add("ge-parts");
    refill(root, bar, this.top, this.overlay?.box, this.panel.box, this.strip);
  }

  applyCondition() {
    if (this.where.value === this.asked) return;
    this.asked = this.where.value;
    this.act("where", this.asked);
  }

  async copyPython() {
    try {
      await navigator.clipboard.writeText(this.shown.python);
      this.copy.textContent = "Copied";
      setTimeout(() => refill(this.copy, "Copy as Python"), 1500);
    } catch {
      // Browsers keep the clipboard from plain HTTP pages.
      const text = element("textarea", { readonly: true, rows: 5, "aria-label": "Python" }, this.shown.python);
      refill(this.problem, "Press Ctrl+C to copy this.", text);
      text.focus();
      text.select();
    }
  }

  showTools() {
    this.draw.setAttribute("aria-pressed", String(Boolean(this.overlay.tool)));
  }

  show(shown, fences, isSettled) {
    const [before, isAnswer] = [this.shown, shown.answer !== this.shown?.answer];
    this.shown = shown;
    this.details = shown.details ?? this.details;
    if (shown.where !== before?.where) this.asked = this.where.value = shown.where ?? "";
    // A bad condition's message stays for as long as its text does.
    if ((isAnswer && shown.answers === "where") || shown.where !== before?.where) {
      refill(this.refusal, shown.failed === "where" && shown.problem);
      this.where.setAttribute("aria-invalid", String(shown.failed === "where"));
    }
    refill(this.problem, shown.failed !== "where" && shown.problem);
    this.colour.value = shown.colour ?? "";
    const tracks = this.details?.tracks;
    const share = (part, whole, noun) =>
      part === whole ? [element("b", null, grouped(whole)), ` ${noun}${whole === 1 ? "" : "s"}`] : [element("b", null, grouped(part)), ` of ${counted(whole, noun)}`];
    refill(
      this.status,
      share(shown.events, this.setup.events, "event"),
      tracks && element("span.ge-detail", null, " · ", share(...tracks, "track")),
    );
    this.root.classList.toggle("ge-awaited", !shown.details);
    this.timeBar.show(shown, isSettled);
    this.overlay?.show(shown, this.details?.labels ?? [], fences, isSettled);
    this.panel.show(shown, isAnswer && shown.answers === "fence" && this.overlay.takeNewFence());
    if (this.details) drawStrip(this.strip, this.details.strip, this.act);
    if (isAnswer && shown.opened) this.scrollToStepper();
  }

  /** Once the kernel has put it there. */
  scrollToStepper(tries = 40) {
    const stepper = this.root.closest(".ge-explorer").nextElementSibling;
    if (stepper?.querySelector(".ge-bar")) stepper.scrollIntoView({ block: "nearest", behavior: "smooth" });
    else if (tries) setTimeout(() => this.scrollToStepper(tries - 1), 100);
  }

  complain(words) {
    this.timeBar.pause();
    refill(this.problem, words);
  }
}

export default {
  render({ model, el }) {
    const timers = {};
    const later = (name, delay, work) => {
      clearTimeout(timers[name]);
      timers[name] = setTimeout(work, delay);
    };
    let asked = null; // The action that is awaited.
    let wanted = null;
    let pictured = null;
    const send = (message) => {
      try {
        model.send(message);
      } catch {
        view.complain(SILENT); // A kernel that is dead refuses at once.
      }
    };
    const act = (action, value) => {
      if (asked && ONLY_THE_LATEST.includes(action)) {
        wanted = [action, value];
        return;
      }
      asked = action;
      later("patience", PATIENCE, () => view.complain(SILENT));
      send({ action, value });
    };
    const view = new ExplorerView(el, JSON.parse(model.get("setup")), act);
    let fences = [null, []];
    const show = () => {
      const [shown, next] = [JSON.parse(model.get("moment")), wanted];
      if (model.get("fences") !== fences[0]) fences = [model.get("fences"), JSON.parse(model.get("fences"))];
      clearTimeout(timers.patience);
      [asked, wanted] = [null, null];
      view.show(shown, fences[1], !next);
      if (next) act(...next);
      const isIdle = () => !asked && !view.timeBar.isMoving;
      later("details", BEFORE_DETAILS, () => !shown.details && shown.answers !== "failure" && isIdle() && act("details"));
      // The still picture then has what the user has done.
      const state = `${shown.python} ${shown.tab} ${Boolean(shown.details)}`;
      pictured ??= state;
      later("rest", REST, () => {
        if (state === pictured || !isIdle()) return;
        pictured = state;
        send({ action: "rested" });
      });
    };
    const resizing = new ResizeObserver(() => {
      const frame = el.closest(".ge-explorer");
      if (!frame || !view.strip.clientWidth) return;
      if (!frame.dataset.lmSuppressShortcuts) coverStill(frame, model);
      frame.dataset.lmSuppressShortcuts = "true"; // Or JupyterLab takes the keys.
      view.overlay?.measure();
    });
    resizing.observe(view.strip);
    model.on("change:moment", show);
    show();
    return () => {
      model.off("change:moment", show);
      Object.values(timers).forEach(clearTimeout);
      resizing.disconnect();
      view.timeBar.pause();
    };
  },
};
