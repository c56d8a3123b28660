// Carries out actions on a saved page's data with the page's own script, and prints what it would show after each.
// Its input is a list of {data, actions}, and its argument the folder of that script.

import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";

const load = (name) => import(pathToFileURL(`${process.argv[2]}/${name}.js`));
const [{ SavedReplay }, { PageNavigator }, { targetsOf }] = await Promise.all(
  ["page_replay", "page_navigator", "controls"].map(load),
);

const shown = JSON.parse(readFileSync(0, "utf8")).map(({ data, actions }) => {
  const replay = new SavedReplay(data);
  const navigator = new PageNavigator(replay, data.opening);
  const sides = replay.sides.map((index) => data.setup.sides[index]);
  const targets = targetsOf({ ...data.setup, sides });
  return actions.map(([action, value, node]) => {
    if (action === "step") navigator.step(value.n, value.by);
    if (action === "follow") navigator.follow(value);
    if (action === "go") navigator.go(value);
    if (action === "seek") navigator.goNear(value.event);
    if (action === "jump") navigator.jump(targets.find(({ id }) => id === value.target).moments, value.back);
    const marks = replay.sides.map((index) => replay.marks(index, navigator.moment.at));
    return { ...replay.at(navigator.moment, node, "cache"), marks };
  });
});
console.log(JSON.stringify(shown));
