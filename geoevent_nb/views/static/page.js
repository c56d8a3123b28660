// A saved page: it answers the renderer's actions, as the kernel does in a notebook.

import { countBelow, element } from "./dom.js";
import { projection, viewAround } from "./labels.js";
import { PageMap } from "./page_map.js";
import { SavedReplay } from "./page_replay.js";
import { StepperView } from "./stepper.js";

const LEGEND_ROOM = 44; // Pixels, above and below.
const CLICK_REACH = 14; // Pixels.

class SavedStepper {
  constructor(root, data) {
    Object.assign(this, { root, data, replay: new SavedReplay(data), undo: [], tab: "why", isCloseUp: true });
    Object.assign(this, { position: data.position, followed: data.followed, showsFix: data.showsFix });
    const parts = element("div");
    this.renderer = new StepperView(parts, (action, value) => this.act(action, value));
    const look = (view) => this.act("pan", view);
    this.maps = data.sides.map((_, index) => new PageMap(index, look, (pixel) => this.act("click", [index, pixel])));
    root.replaceChildren(parts, ...this.maps.map((map) => map.box));
    root.addEventListener("keydown", (event) => parts.contains(event.target) || this.renderer.press(event));
    this.layOut();
    this.act("size");
  }

  layOut() {
    const { setup, fix } = this.data;
    const hidesFix = fix != null && !this.showsFix;
    this.sides = [...setup.sides.keys()].slice(0, hidesFix ? -1 : undefined);
    this.root.classList.toggle("ge-several", this.sides.length > 1);
    this.root.classList.toggle("ge-no-map", !setup.hasMap);
    for (const [index, { box }] of this.maps.entries()) box.hidden = !setup.hasMap || index >= this.sides.length;
    const sides = this.sides.map((index) => ({ ...setup.sides[index], fixes: [fix] }));
    this.renderer.configure({ ...setup, sides });
  }

  act(action, value) {
    const before = this.position;
    [this.problem, this.inspected] = [null, action === "pan" ? this.inspected : null];
    const actions = {
      click: () => this.click(...value),
      fix: () => {
        this.showsFix = value != null;
        this.layOut();
      },
      follow: () => this.follow(value),
      jump: () => this.jump(value),
      look: () => Object.assign(this, { isCloseUp: value === "track" }),
      node: () => Object.assign(this, { node: value, tab: this.tab === "settings" ? "settings" : "cache" }),
      pan: () => Object.assign(this, { view: value }),
      play: () => this.step(1, value),
      seek: () => Object.assign(this, { position: value && among(this.replay.stops(), value + 1, -1, true) }),
      size: () => null,
      step: () => this.step(value.n, value.by),
      tab: () => Object.assign(this, { tab: value }),
    };
    actions[action]();
    const isWatching = action === "play" && this.followed == null;
    if (isWatching && this.isCloseUp) [this.isCloseUp, this.view] = [false, null];
    if (["fix", "follow", "look", "size"].includes(action) || (this.isCloseUp && action === "jump")) this.view = null;
    this.draw(this.position !== before);
  }

  step(n, by) {
    const { position, undo } = this;
    const last = undo.at(-1);
    if (last?.to !== position) undo.length = 0;
    else if (last.n === -n && last.by === by) return Object.assign(this, { position: undo.pop().from });
    this.position = this.stepped(n, by);
    if (this.position !== position) undo.push({ n, by, from: position, to: this.position });
  }

  stepped(n, by) {
    const { positions, times, pollEnds, setup } = this.data;
    const stops = this.replay.stops(by ? null : this.followed);
    if (!by) return among(this.followed == null ? [0, ...stops] : stops, this.position, n);
    if (by === "poll")
      return among([0, ...pollEnds.map((end) => among(stops, end + 1, -1, true)), stops.at(-1)], this.position, n);
    const count = this.replay.count(this.position);
    const { span } = setup.strides.find(({ value }) => value === by);
    let next = countBelow(times, times[Math.max(count - 1, 0)] + n * span + 1);
    if (n > 0 && next <= count && count < times.length) next = countBelow(times, times[count] + 1); // Over a silence.
    return next && positions[next - 1] + 1;
  }

  jump({ target, back }) {
    const own = new Set(this.replay.stops(this.followed));
    const ticks = this.data.setup.targets.find(({ id }) => id === target).ticks.map((each) => each + 1);
    const position = among(
      ticks.filter((each) => own.has(each)),
      this.position,
      back ? -1 : 1,
    );
    if (position === this.position) this.problem = `There is no ${back ? "earlier" : "later"} one.`;
    this.position = position;
  }

  follow(track) {
    if (track == null || this.replay.stops(track).length)
      Object.assign(this, { followed: track, isCloseUp: true, undo: [] });
    else this.problem = `This page has no track “${track}”.`;
  }

  click(index, [x, y]) {
    const { pixel } = projection(this.view, ...this.maps[index].size);
    const distance = ([place]) => Math.hypot(pixel(place)[0] - x, pixel(place)[1] - y);
    const [nearest] = this.replay.marks(index, this.position).sort((a, b) => distance(a) - distance(b));
    if (nearest && distance(nearest) <= CLICK_REACH)
      [this.inspected, this.tab] = [this.data.events[nearest[2]], "fields"];
  }

  draw(hasMoved) {
    const { setup } = this.data;
    const moment = this.replay.at(this.position, this.sides, this);
    if (setup.hasMap) this.frame(moment, hasMoved);
    const order = Object.keys(setup.symbols);
    moment.sides.forEach((side, index) => {
      if (!setup.hasMap) return;
      const fences = this.replay.fences(index, this.position);
      const marks = this.replay.marks(index, this.position);
      const others = order.map((symbol) => ({
        symbol,
        isOther: true,
        marks: marks.filter((each) => each[1] === symbol).map(([place]) => place),
      }));
      const drawn = [...others.filter((each) => each.marks.length), ...side.drawn];
      drawn.sort((a, b) => order.indexOf(a.symbol) - order.indexOf(b.symbol));
      side.map = { view: this.view, drawn, note: fences.note };
      this.renderer.fences[index] = fences.parts;
      this.maps[index].draw(side.map, fences.parts, setup);
    });
    const { problem, inspected, isCloseUp } = this;
    const followed = setup.tracks.find(([id]) => id === this.followed)?.[1] ?? this.followed;
    this.renderer.show({
      ...moment,
      problem,
      inspected,
      isCloseUp,
      followed,
      fix: this.showsFix ? this.data.fix : null,
    });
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
    const close = viewAround([...places, [x - across, y - up], [x + across, y + up]], width, height, 0.7);
    if (close.zoom > home.zoom + 0.75 || !holds(home, places)) this.view = close;
  }
}

/** The next of these sorted positions in a direction. If there is none it stays, or with `mustMove` takes the first. */
function among(stops, position, direction, mustMove = false) {
  const at = direction > 0 ? countBelow(stops, position + 1) : countBelow(stops, position) - 1;
  return stops[at] ?? (mustMove ? (stops[0] ?? 0) : position);
}

async function unpacked(text) {
  const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

document.body.classList.toggle("ge-dark", matchMedia("(prefers-color-scheme: dark)").matches);
const roots = document.querySelectorAll(".ge-stepper[data-replay]");
for (const root of roots) {
  const data = await unpacked(root.dataset.replay);
  delete root.dataset.replay;
  const { renderer } = new SavedStepper(root, data);
  if (roots.length === 1)
    document.addEventListener("keydown", (event) => root.contains(event.target) || renderer.press(event));
}
