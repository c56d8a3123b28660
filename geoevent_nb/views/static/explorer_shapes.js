// A fence as it is drawn and edited: a polygon's or a box's `points`, or a circle's one point and `radius`.

const METRES_A_DEGREE = 111195;
const MOST_CORNERS = 60; // A polygon with more can only be moved.

/** The shape that a tool makes of the places clicked so far. */
export function started(kind, places) {
  const [first, last] = [places[0], places.at(-1)];
  if (kind === "circle") return circle(first, last);
  return kind === "box" ? box(first, last) : { kind, points: places };
}

export const isComplete = (kind, places) => places.length >= (kind === "polygon" ? 3 : 2);

export function outlineOf({ kind, points, radius }) {
  if (kind !== "circle") return points;
  return Array.from({ length: 72 }, (_, turn) => onRim(points[0], radius, (turn * Math.PI) / 36));
}

/** Each has its place, and the shape that it gives when `moved` to another. */
export function handlesOf(shape) {
  const { kind, points } = shape;
  const mean = (some) => [0, 1].map((axis) => some.reduce((sum, point) => sum + point[axis], 0) / some.length);
  const centre = mean(points);
  const shifted = ([x, y]) => ({ ...shape, points: points.map((each) => [each[0] + x - centre[0], each[1] + y - centre[1]]) });
  const whole = { kind: "centre", words: "Move the fence", at: centre, moved: shifted };
  if (kind === "circle") {
    const at = onRim(centre, shape.radius, 0);
    return [whole, { kind: "vertex", words: `Radius: ${shape.radius} m`, at, moved: (to) => circle(centre, to) }];
  }
  const spliced = (at, count, ...added) => ({ kind, points: [...points.slice(0, at), ...added, ...points.slice(at + count)] });
  const corner = (at, number) => ({
    kind: "vertex",
    words: `Corner ${number + 1}`,
    at,
    moved: (to) => (kind === "box" ? box(points[(number + 2) % 4], to) : spliced(number, 1, to)),
    without: kind === "polygon" && points.length > 3 && spliced(number, 1),
  });
  const middle = (point, number) => ({
    kind: "middle",
    words: "Add a corner",
    at: mean([point, points[(number + 1) % points.length]]),
    moved: (to) => spliced(number + 1, 0, to),
  });
  if (points.length > MOST_CORNERS) return [whole];
  return [whole, ...points.map(corner), ...(kind === "polygon" ? points.map(middle) : [])];
}

function box([west, south], [east, north]) {
  const points = [
    [west, south],
    [east, south],
    [east, north],
    [west, north],
  ];
  return { kind: "box", points };
}

function circle(centre, [x, y]) {
  const degrees = Math.hypot((x - centre[0]) * narrowing(centre), y - centre[1]);
  return { kind: "circle", points: [centre], radius: Number(Math.max(degrees * METRES_A_DEGREE, 1).toPrecision(3)) };
}

function onRim(centre, radius, angle) {
  const degrees = radius / METRES_A_DEGREE;
  return [centre[0] + (degrees * Math.cos(angle)) / narrowing(centre), centre[1] + degrees * Math.sin(angle)];
}

function narrowing([, latitude]) {
  return Math.cos((latitude * Math.PI) / 180);
}
