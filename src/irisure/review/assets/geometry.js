// The handles of ellipses and eyelid curves. An ellipse is { x, y, a, b, angle }; a curve is a list of [x, y].

const HANDLE_STRIDE = 8; // a curve has a handle on every eighth point
const CURVE_POINT_COUNT = 33;
const MIN_SEMI_AXIS = 1;
const toRadians = (degrees) => (degrees * Math.PI) / 180;

export const isCurve = Array.isArray;

/** Return the columns of the symmetric matrix that maps the unit circle to `ellipse`: its right and bottom radii. */
function getRadii({ a, b, angle }) {
  const [cos, sin] = [Math.cos(toRadians(angle)), Math.sin(toRadians(angle))];
  const shear = (a - b) * cos * sin;
  return [
    [a * cos * cos + b * sin * sin, shear],
    [shear, a * sin * sin + b * cos * cos],
  ];
}

/** An ellipse's handles are at its right, bottom, left and top, since a near-circle's axes point anywhere. */
export function listHandles(shape) {
  if (isCurve(shape)) return shape.filter((_, index) => index % HANDLE_STRIDE === 0);
  return [1, -1].flatMap((sign) => getRadii(shape).map(([x, y]) => [shape.x + sign * x, shape.y + sign * y]));
}

export function moveShape(shape, dx, dy) {
  return isCurve(shape) ? shape.map(([x, y]) => [x + dx, y + dy]) : { ...shape, x: shape.x + dx, y: shape.y + dy };
}

/** Move one handle. An ellipse keeps its opposite handle fixed, or with `isUniform` its center and proportions. */
export function moveHandle(shape, index, dx, dy, isUniform) {
  if (isCurve(shape)) return bendCurve(shape, index, dx, dy);
  const [radii, axis, sign] = [getRadii(shape), index % 2, index < 2 ? 1 : -1];
  const offsetRadius = (gain) => [radii[axis][0] + sign * gain * dx, radii[axis][1] + sign * gain * dy];
  if (isUniform) {
    const factor = Math.max(Math.hypot(...offsetRadius(1)), MIN_SEMI_AXIS) / Math.hypot(...radii[axis]);
    return { ...shape, a: shape.a * factor, b: shape.b * factor };
  }
  const moved = radii.with(axis, offsetRadius(0.5));
  const [xx, yy, xy] = [moved[0][0], moved[1][1], moved[axis][1 - axis]];
  const [a, b] = [1, -1].map((side) => Math.max((xx + yy) / 2 + side * Math.hypot((xx - yy) / 2, xy), MIN_SEMI_AXIS));
  return { x: shape.x + dx / 2, y: shape.y + dy / 2, a, b, angle: (Math.atan2(2 * xy, xx - yy) * 90) / Math.PI };
}

/** Return the Catmull-Rom spline through the curve's handles, after moving one of them. */
function bendCurve(curve, handleIndex, dx, dy) {
  const handles = listHandles(curve).map(([x, y], index) => (index === handleIndex ? [x + dx, y + dy] : [x, y]));
  const extrapolate = (end, inner) => end.map((value, axis) => 2 * value - inner[axis]);
  const points = [extrapolate(handles[0], handles[1]), ...handles, extrapolate(handles.at(-1), handles.at(-2))];
  return curve.map((_, index) => {
    const segment = Math.min(Math.floor(index / HANDLE_STRIDE), handles.length - 2);
    const t = index / HANDLE_STRIDE - segment;
    return [0, 1].map((axis) => {
      const [a, b, c, d] = points.slice(segment, segment + 4).map((point) => point[axis]);
      return b + (t * (c - a + t * (2 * a - 5 * b + 4 * c - d + t * (3 * (b - c) + d - a)))) / 2;
    });
  });
}

export function isInside([x, y], ellipse) {
  const [dx, dy, angle] = [x - ellipse.x, y - ellipse.y, toRadians(ellipse.angle)];
  const [u, v] = [dx * Math.cos(angle) + dy * Math.sin(angle), dy * Math.cos(angle) - dx * Math.sin(angle)];
  return Math.hypot(u / ellipse.a, v / ellipse.b) <= 1.02;
}

/** Add the shapes that `shapes` lacks, for a typical eye at `fallback`, a circle. */
export function completeShapes(shapes, fallback, target) {
  const iris = shapes.iris_boundary ?? fallback;
  const pupil = { ...iris, a: 0.4 * iris.a, b: 0.4 * iris.b };
  if (target === "pupil") return { pupil_boundary: pupil, ...shapes };
  const createEyelid = (side) =>
    Array.from({ length: CURVE_POINT_COUNT }, (_, index) => {
      const x = 1.15 * ((2 * index) / (CURVE_POINT_COUNT - 1) - 1);
      return [iris.x + x * iris.a, iris.y + side * (1.2 - 0.2 * x * x) * iris.a];
    });
  return {
    upper_lid: createEyelid(-1),
    lower_lid: createEyelid(1),
    iris_boundary: iris,
    pupil_boundary: pupil,
    ...shapes,
  };
}
