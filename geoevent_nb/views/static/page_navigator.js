// A saved page's one current moment, track and node, and every way to move them, as in navigator.py.

import { EVENT, NOBODY, POLL_END } from "./page_replay.js";

const [FOLLOWED_STEP, EVERY_STEP] = [1, 2];
const order = (a, b) => a.at - b.at || a.key - b.key;

export class PageNavigator {
  constructor(replay, { at, key, node, followed }) {
    Object.assign(this, { replay, node, moment: { at, key }, undo: [] });
    this.keepTo(followed);
  }

  /** Whether the page has such a track. */
  follow(track) {
    if (track != null && !this.replay.data.events.some((event) => event.track === track)) return false;
    this.keepTo(track);
    const { at, key } = this.moment;
    if (track == null || at < 0 || this.isFollowed(this.moment)) this.moment = this.on(at, key);
    else this.goNear(this.replay.occasion(at).position - 1);
    return true;
  }

  keepTo(track) {
    const own = this.replay.data.events.filter((event) => event.track === track);
    Object.assign(this, { track, undo: [], keys: new Set(own.map((event) => event.key)) });
  }

  /** To "start", to "end", or to a column of the strip. */
  go(where) {
    if (where === "start") this.moment = this.on(-1);
    else this.moment = where === "end" ? (this.stops().at(-1) ?? this.moment) : { at: where, key: this.moment.key };
  }

  goNear(number) {
    const distance = ({ at }) => Math.abs(this.replay.occasion(at).position - 1 - number);
    this.moment = this.ownEvents().sort((a, b) => distance(a) - distance(b))[0] ?? this.moment;
  }

  /** The fix has come or gone, and its own moments with it. */
  settle() {
    const { at, key } = this.moment;
    if (at >= 0 && !this.replay.moments.some((each) => each.at === at))
      this.moment = this.stops().findLast((each) => each.at < at) ?? this.on(-1);
    else if (this.track == null) this.moment = this.on(at, key);
    this.undo = [];
  }

  /** One step forward or back. */
  step(n, by) {
    const [from, last] = [this.moment, this.undo.at(-1)];
    if (last && order(last.to, from)) this.undo = [];
    if (this.undo.length && last.n === -n && last.by === by) {
      this.moment = this.undo.pop().from;
      return;
    }
    this.moment = this.stepped(n, by) ?? from;
    if (order(this.moment, from)) this.undo.push({ n, by, from, to: this.moment });
  }

  /** `numbers` are those of a target's moments. It says whether there was one. */
  jump(numbers, back, start) {
    const wanted = new Set(numbers);
    const found = this.replay.moments.filter((each) => wanted.has(each.number) && this.isFollowed(each));
    const played = ({ at }) => this.replay.occasion(at).position - (this.replay.occasion(at).kind === EVENT);
    const isLater = (each) => (start == null ? order(each, this.moment) > 0 : played(each) >= start);
    const next = back ? found.findLast((each) => order(each, this.moment) < 0) : found.find(isLater);
    this.moment = next ?? this.moment;
    return Boolean(next);
  }

  stepped(n, by) {
    const { replay, moment } = this;
    const start = n < 0 && this.track == null ? this.on(-1) : null;
    const among = (stops, side) =>
      n > 0 ? stops.find((each) => side(each) > 0) : stops.findLast((each) => side(each) < 0);
    const byOccasion = (each) => each.at - moment.at;
    if (by === "event") return among(this.ownEvents(), byOccasion) ?? start;
    // What an event did to other keys is no stop, before or after its own.
    const byMoment = replay.occasion(moment.at).kind === EVENT ? byOccasion : (each) => order(each, moment);
    if (!by) return among(this.stops(), byMoment) ?? start;
    const all = replay.moments.filter(({ steps }) => steps === EVERY_STEP);
    if (by === "poll") {
      const ends = all.filter(({ at }) => replay.occasion(at).kind === POLL_END);
      return this.on(among(ends, byOccasion)?.at ?? (n > 0 ? (all.at(-1)?.at ?? -1) : -1));
    }
    const lastBy = (time) => all.findLast(({ at }) => replay.occasion(at).time <= time)?.at ?? -1;
    const { span } = replay.data.setup.strides.find(({ value }) => value === by);
    let at = lastBy(replay.occasion(moment.at).time + n * span);
    if (n > 0 && at <= moment.at) {
      const later = among(all, byOccasion); // Over a silence, to whatever ends it.
      at = later ? lastBy(replay.occasion(later.at).time) : moment.at;
    }
    return at === moment.at ? moment : this.on(at);
  }

  stops() {
    const least = this.track == null ? EVERY_STEP : FOLLOWED_STEP;
    return this.replay.moments.filter((each) => each.steps >= least && this.isFollowed(each));
  }

  ownEvents() {
    return this.replay.moments.filter((each) => this.replay.event(each) && this.isFollowed(each));
  }

  isFollowed(moment) {
    if (this.track == null) return true;
    const event = this.replay.event(moment);
    return event ? event.track === this.track : this.keys.has(moment.key);
  }

  /** An occasion, with this key if it has a moment then, or else the followed track, or else whom it concerns. */
  on(at, key) {
    const here = this.replay.moments.filter((each) => each.at === at);
    if (here.some((each) => each.key === key && this.isFollowed(each))) return { at, key };
    if (this.track == null) return here.find(({ steps }) => steps === EVERY_STEP) ?? here[0] ?? { at, key: NOBODY };
    const own = this.ownEvents();
    return { at, key: (own.findLast((each) => each.at <= at) ?? own[0]).key };
  }
}
