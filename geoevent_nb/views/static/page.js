// A saved page: it answers the renderer's actions, as the kernel does in a notebook.

import { onChoice } from "./choices.js";
import { targetsOf } from "./controls.js";
import { element } from "./dom.js";
import { projection, viewAround } from "./labels.js";
import { PageMap } from "./page_map.js";
import { PageNavigator } from "./page_navigator.js";
import { SavedReplay } from "./page_replay.js";
import { StepperView } from "./stepper.js";

const LEGEND_ROOM = 44; // Pixels, above and below.
const CLICK_REACH = 14; // Pixels.

class SavedStepper {
  constructor(root, data) {
    const replay = new SavedReplay(data);
    Object.assign(this, { root, data, replay, navigator: new PageNavigator(replay, data.opening) });
    Object.assign(this, { tab: "why", isCloseUp: true, showsFix: data.showsFix, answer: 0 });
    const parts = element("div");
    this.renderer = new StepperView(parts, (action, value) => this.act(action, value));
    const look = (view) => this.act("pan", view);
    this.maps = data.sides.map((_, index) => new PageMap(index, look, (pixel) => this.act("click", [index, pixel])));
    root.replaceChildren(parts, ...this.maps.map((map) => map.box));
    this.renderer.listenIn(root);
    this.layOut();
    this.act("size");
  }

  layOut() {
    const { setup, fix } = this.data;
    const count = this.replay.sides.length;
    this.root.classList.toggle("ge-several", count > 1);
    this.root.classList.toggle("ge-no-map", !setup.hasMap);
    for (const [index, { box }] of this.maps.entries()) box.hidden = !setup.hasMap || index >= count;
    const sides = setup.sides.slice(0, count).map((side, index) => ({ ...side, showsFixes: index === 0 && fix }));
    const targets = setup.targets.filter(({ id }) => count > 1 || !id.startsWith("difference"));
    this.setup = { ...setup, sides, targets };
    this.renderer.configure(this.setup);
  }

  act(action, value) {
    const { navigator } = this;
    const before = navigator.moment;
    [this.problem, this.inspected] = [null, action === "pan" ? this.inspected : null];
    const actions = {
      click: () => this.click(...value),
      fix: () => this.showFix(value != null),
      follow: () => this.follow(value),
      go: () => navigator.go(value),
      jump: () => this.jump(value.target, value.back) || this.sayNoMore(value.back),
      look: () => Object.assign(this, { isCloseUp: value === "track" }),
      node: () => {
        [navigator.node, this.tab] = [value.node, value.tab];
      },
      pan: () => Object.assign(this, { view: value }),
      play: () => navigator.step(1, value),
      seek: () => this.seek(value),
      size: () => null,
      step: () => navigator.step(value.n, value.by),
      tab: () => Object.assign(this, { tab: value }),
    };
    actions[action]();
    const isWatching = action === "play" && navigator.track == null;
    if (isWatching && this.isCloseUp) [this.isCloseUp, this.view] = [false, null];
    if (["fix", "follow", "look", "size"].includes(action) || (this.isCloseUp && action === "jump")) this.view = null;
    this.draw(navigator.moment !== before, action);
  }

  showFix(isShown) {
    this.navigator.node ??= this.data.sides[0].node;
    this.showsFix = isShown;
    this.replay.showFix(isShown);
    this.navigator.settle();
    this.layOut();
  }

  seek({ event, target }) {
    if (!(target && this.navigator.track == null && this.jump(target, false, event))) this.navigator.goNear(event);
  }

  jump(target, back, start) {
    return this.navigator.jump(targetsOf(this.setup).find(({ id }) => id === target).moments, back, start);
  }

  sayNoMore(back) {
    const whose = this.navigator.track == null ? "" : " for this track";
    this.problem = `There is no ${back ? "earlier" : "later"} one${whose}.`;
  }

  follow(track) {
    if (this.navigator.follow(track)) this.isCloseUp = true;
    else this.problem = `This page has no track “${track}”.`;
  }

  click(index, [x, y]) {
    const { pixel } = projection(this.view, ...this.maps[index].size);
    const distance = ({ place }) => Math.hypot(pixel(place)[0] - x, pixel(place)[1] - y);
    const [nearest] = this.replay.marks(index, this.navigator.moment.at).sort((a, b) => distance(a) - distance(b));
    if (nearest && distance(nearest) <= CLICK_REACH)
      [this.inspected, this.tab] = [this.replay.events.get(nearest.event), "fields"];
  }

  draw(hasMoved, answers) {
    const { setup, navigator } = this;
    const moment = this.replay.at(navigator.moment, navigator.node, this.tab);
    if (setup.hasMap) this.frame(moment, hasMoved);
    const order = Object.keys(setup.symbols);
    moment.sides.forEach((side, index) => {
      if (!setup.hasMap) return;
      const [fences, marks] = [this.replay.fences(index, moment.id), this.replay.marks(index, moment.id)];
      const others = order.map((symbol) => ({
        symbol,
        isOther: true,
        marks: marks.filter((each) => each.symbol === symbol).map(({ place }) => place),
      }));
      const drawn = [...others.filter((each) => each.marks.length), ...side.drawn];
      drawn.sort((a, b) => order.indexOf(a.symbol) - order.indexOf(b.symbol));
      side.map = { view: this.view, drawn, time: moment.time, note: fences.note };
      this.renderer.fences[index] = fences.parts;
      this.maps[index].draw(side.map, fences.parts, setup);
    });
    const { problem, inspected, isCloseUp } = this;
    const followed = setup.tracks.find(([id]) => id === navigator.track)?.[1] ?? navigator.track;
    const fix = this.showsFix ? this.data.fix : null;
    this.renderer.show({ ...moment, problem, inspected, isCloseUp, followed, fix, answers, answer: ++this.answer });
  }

  /** Keep the view while the event stays in it. */
  frame(moment, hasMoved) {
    const [width, height] = this.maps[0].size;
    const drawn = moment.sides.flatMap((side) => side.drawn);
    const holds = (view, places) =>
      places
        .map(projection(view, width, height).pixel)
        .every(([x, y]) => x > 24 && y > 24 && x < width - 24 && y < height - 24);
    const current = drawn.filter(({ symbol }) => symbol === "current").flatMap(({ marks }) => marks);
    if (this.view && (!hasMoved || holds(this.view, current))) return;
    const home = viewAround(this.data.corners, width, height - LEGEND_ROOM, 0.92);
    const places = drawn.flatMap((each) => each.marks ?? (each.lines ?? each.area).flat());
    this.view = holds(home, current) ? home : viewAround([...this.data.corners, ...current], width, height, 0.7);
    if (!this.isCloseUp || !places.length || !this.data.reach) return;
    const [x, y] = [0, 1].map((axis) => places.reduce((sum, place) => sum + place[axis], 0) / places.length);
    const [across, up] = [this.data.reach, (this.data.reach * height) / width / 2];
    const close = viewAround([...places, [x - across, y - up], [x + across, y + up]], width, height - LEGEND_ROOM, 0.8);
    if (close.zoom > home.zoom + 0.75 || !holds(home, places)) this.view = close;
  }
}

async function unpacked(text) {
  const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

async function open(root) {
  const data = await unpacked(root.dataset.replay);
  delete root.dataset.replay;
  return new SavedStepper(root, data);
}

/** Show a choice's verdict, with a stepper on it. From then on the solution can be opened. */
async function answer(exercise, choice) {
  const result = exercise.querySelector(".ge-result");
  result.replaceChildren(exercise.querySelector(`template[data-result="${choice}"]`).content.cloneNode(true));
  exercise.querySelector(".ge-once-answered").hidden = false;
  for (const root of result.querySelectorAll(".ge-stepper")) await open(root);
  result.scrollIntoView({ block: "nearest" });
}

document.body.classList.toggle("ge-dark", matchMedia("(prefers-color-scheme: dark)").matches);
const exercises = document.querySelectorAll(".ge-exercise");
for (const exercise of exercises) onChoice(exercise, (choice) => answer(exercise, choice));
const roots = document.querySelectorAll(".ge-stepper[data-replay]");
for (const root of roots) {
  const { renderer } = await open(root);
  if (roots.length === 1 && !root.closest(".ge-notebook"))
    document.addEventListener("keydown", (event) => root.contains(event.target) || renderer.press(event));
}
