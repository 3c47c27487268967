// Every row of the run as columns, and the queries on them. The format is that of catalog.py.

const PROBABILITY_STEPS = 10000; // results.csv has four decimals
export const HISTOGRAM_BINS = 20;

export function decodeCatalog(buffer, run) {
  const { rowCount, columns, categories } = run;
  const names = new TextDecoder().decode(new Uint8Array(buffer, 4 * rowCount * columns.length));
  const catalog = { names: rowCount ? names.split("\0") : [], categories };
  const emptyColumn = new Float32Array(rowCount).fill(Number.NaN);
  for (const name of run.allColumns) {
    const index = columns.indexOf(name);
    catalog[name] = index < 0 ? emptyColumn : new Float32Array(buffer, 4 * rowCount * index, rowCount);
  }
  catalog.tracks = run.videos.flatMap((video) => splitTracks(catalog, video));
  return catalog;
}

/** A track is one eye in one video. Its id is its first row. */
function splitTracks(catalog, { start, stop, blinks }) {
  const rows = Array.from({ length: stop - start }, (_, index) => start + index);
  return Array.from(
    Map.groupBy(rows, (row) => getEye(catalog, row)),
    ([eye, trackRows]) => ({
      id: String(trackRows[0]),
      start,
      stop,
      eye,
      rows: trackRows,
      blinks: blinks.filter((blink) => !blink.eye || blink.eye === eye).map((blink) => blink.frames),
    }),
  );
}

export function findTrack(catalog, row) {
  if (row === null) return undefined;
  return catalog.tracks.find(({ start, stop, eye }) => row >= start && row < stop && eye === getEye(catalog, row));
}

export const getCategory = (catalog, name, row) => catalog.categories[name][catalog[name][row]] ?? "";
export const getEye = (catalog, row) => (Number.isNaN(catalog.eye[row]) ? "" : String(catalog.eye[row]));
export const getFrame = (catalog, row) => (Number.isNaN(catalog.frame[row]) ? null : catalog.frame[row]);

/** Return the rows that match the query's `track` and `search`, in input order. */
export function searchRows(catalog, { track, search }) {
  let rows = catalog.tracks.find(({ id }) => id === track)?.rows;
  if (!rows) {
    rows = new Uint32Array(catalog.names.length);
    for (let row = 0; row < rows.length; row++) rows[row] = row;
  }
  const text = search.trim().toLowerCase();
  return text ? filterRows(rows, (row) => catalog.names[row].toLowerCase().includes(text)) : rows;
}

/** Several times as fast as a typed array's own `filter`. */
export function filterRows(rows, predicate) {
  const filtered = new Uint32Array(rows.length);
  let count = 0;
  for (let index = 0; index < rows.length; index++) {
    if (predicate(rows[index])) filtered[count++] = rows[index];
  }
  return filtered.subarray(0, count);
}

export function countRows(catalog, rows) {
  const [verdicts, reasons] = ["verdict", "reason"].map((name) => {
    const [counts, column] = [catalog.categories[name].map(() => 0), catalog[name]];
    for (let index = 0; index < rows.length; index++) {
      if (column[rows[index]] >= 0) counts[column[rows[index]]]++;
    }
    return catalog.categories[name].map((value, code) => [value, counts[code]]);
  });
  const histogram = new Array(HISTOGRAM_BINS).fill(0);
  for (let index = 0; index < rows.length; index++) {
    const probability = catalog.p_correct[rows[index]];
    if (probability >= 0) histogram[Math.min(Math.floor(probability * HISTOGRAM_BINS), HISTOGRAM_BINS - 1)]++;
  }
  return { matches: rows, verdicts, reasons, histogram };
}

export function sortRows(catalog, rows, order, suggestions) {
  if (order === "row") return rows;
  if (order === "suggested") {
    const ranks = new Map(suggestions.map((row, rank) => [row, rank]));
    return sortByKey(rows, suggestions.length + 1, (row) => ranks.get(row) ?? suggestions.length);
  }
  // Worst first is: rejected by probability, no eye, errors, accepted by probability.
  const [accept, error] = ["accept", "error"].map((verdict) => catalog.categories.verdict.indexOf(verdict));
  const maxKey = 2 * PROBABILITY_STEPS + 3;
  const getKey = (row) => {
    const [verdict, step] = [catalog.verdict[row], Math.round(catalog.p_correct[row] * PROBABILITY_STEPS)];
    if (!(step >= 0 && step <= PROBABILITY_STEPS)) return PROBABILITY_STEPS + (verdict === error ? 2 : 1);
    return verdict === accept ? PROBABILITY_STEPS + 3 + step : step;
  };
  return sortByKey(rows, maxKey + 1, order === "best" ? (row) => maxKey - getKey(row) : getKey);
}

/** A stable counting sort, since a comparison sort of a million rows would block the page. */
function sortByKey(rows, keyCount, getKey) {
  const [keys, starts] = [new Uint32Array(rows.length), new Uint32Array(keyCount + 1)];
  for (let index = 0; index < rows.length; index++) {
    keys[index] = getKey(rows[index]);
    starts[keys[index] + 1]++;
  }
  for (let key = 1; key < keyCount; key++) starts[key] += starts[key - 1];
  const sorted = new Uint32Array(rows.length);
  for (let index = 0; index < rows.length; index++) sorted[starts[keys[index]]++] = rows[index];
  return sorted;
}

/** Return a function from { image, frame, eye } to the matching rows. Without an eye, all eyes match. */
export function createRowFinder(catalog, images) {
  const getKey = (image, frame) => `${frame} ${getFileName(image)}`;
  const [fileNames, candidates] = [new Set(images.map(getFileName)), []];
  for (const [row, name] of catalog.names.entries()) {
    if (fileNames.has(getFileName(name))) candidates.push(row);
  }
  const byFileName = Map.groupBy(candidates, (row) => getKey(catalog.names[row], getFrame(catalog, row)));
  const byPath = Map.groupBy(candidates, (row) => `${getFrame(catalog, row)} ${catalog.names[row]}`);
  return ({ image, frame, eye }) => {
    const rows =
      byPath.get(`${frame} ${image}`) ??
      (byFileName.get(getKey(image, frame)) ?? []).filter((row) => isSamePath(catalog.names[row], image));
    return rows.filter((row) => !eye || eye === getEye(catalog, row));
  };
}

const getFileName = (path) => path.slice(Math.max(path.lastIndexOf("/"), path.lastIndexOf("\\")) + 1).normalize();

/** Return whether one path ends with the other, as a relative and an absolute path of one file do. */
function isSamePath(...paths) {
  const [first, second] = paths.map(
    (path) =>
      `/${path
        .normalize()
        .replaceAll("\\", "/")
        .replace(/^\.?\//, "")}`,
  );
  return first.endsWith(second) || second.endsWith(first);
}
