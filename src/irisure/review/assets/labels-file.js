// Downloads and loads labels.csv.

import { createRowFinder, getCategory, getEye, getFrame } from "./catalog.js";
import { enqueue, saveLabels } from "./changes.js";
import { createElement } from "./dom.js";
import { getAnnotation, showMessage, state } from "./state.js";
import { formatCount } from "./texts.js";

const FLAGS = new Map(Object.entries({ true: true, yes: true, false: false, no: false }));
const MISSING_VALUE = /^(|<?na>?|#?n\/a|nan|null|none)$/i;
const MAX_TITLE_ROWS = 20;

export function downloadLabels() {
  return enqueue(async () => {
    const { catalog } = state;
    const lines = ["image,frame,correct,eye"];
    for (const [row, { label }] of await state.backend.loadAnnotations()) {
      if (label === null) continue;
      const image = `"${catalog.names[row].replaceAll('"', '""')}"`;
      lines.push([image, getFrame(catalog, row), Number(label), getEye(catalog, row)].join(","));
    }
    const href = URL.createObjectURL(new Blob([lines.join("\r\n"), "\r\n"], { type: "text/csv" }));
    createElement("a", { href, download: "labels.csv" }).click();
  });
}

export async function loadLabels(file) {
  try {
    const text = new TextDecoder("utf-8", { fatal: true }).decode(await file.arrayBuffer());
    const { labels, unmatchedCount } = matchLabels(parseLabels(text));
    const changedCount = [...labels].filter(([row, label]) => getAnnotation(row).label === !label).length;
    if (!(await saveLabels([...labels]))) return;
    const counts = [
      [labels.size, "labels loaded"],
      [changedCount, "replaced the opposite label"],
      [unmatchedCount, "matched no result"],
    ];
    showMessage(
      `${file.name}: ${counts
        .filter(([count]) => count)
        .map(([count, phrase]) => `${formatCount(count)} ${phrase}`)
        .join(", ")}.`,
    );
  } catch (error) {
    showMessage(`${file.name} was not loaded: ${error.message}`, true);
  }
}

function matchLabels(entries) {
  const findRows = createRowFinder(
    state.catalog,
    entries.map((entry) => entry.image),
  );
  const labels = new Map();
  let unmatchedCount = 0;
  for (const entry of entries) {
    const [row, ...otherRows] = findRows(entry).filter(
      (match) => getCategory(state.catalog, "verdict", match) !== "error",
    );
    if (otherRows.length) throw new Error(`${entry.image} matches several results; give its full path and its eye`);
    if (labels.get(row) === !entry.label) throw new Error(`${entry.image} is labeled both right and wrong`);
    if (row === undefined) unmatchedCount++;
    else labels.set(row, entry.label);
  }
  if (!labels.size) throw new Error("no row's image and frame match a result of the run");
  return { labels, unmatchedCount };
}

/** Allow for what spreadsheets do: other delimiters, title rows, header case and decimal commas. */
function parseLabels(text) {
  for (const delimiter of ",;\t|") {
    const rows = parseCsv(text, delimiter);
    const headers = rows.slice(0, MAX_TITLE_ROWS).map((cells) => cells.map((cell) => cell.toLowerCase()));
    const headerIndex = headers.findIndex((names) => names.includes("image") && names.includes("correct"));
    if (headerIndex < 0) continue;
    const getCell = (cells, name) => (cells[headers[headerIndex].indexOf(name)] ?? "").replace(MISSING_VALUE, "");
    return rows
      .slice(headerIndex + 1)
      .map((cells) => ["image", "frame", "eye", "correct"].map((name) => getCell(cells, name)))
      .filter(([, , , correct]) => correct)
      .map(([image, frame, eye, correct]) => ({
        image,
        frame: frame ? parseFrame(image, frame) : null,
        eye: eye && String(parseNumber(eye)),
        label: parseFlag(image, correct),
      }));
  }
  throw new Error("it has no header row with the columns image and correct");
}

const parseNumber = (text) => Number(text.replace(",", "."));

/** "1,000" is refused, since it may be 1 or 1000. */
function parseFrame(image, text) {
  if (/^\d+([.,]00?)?$/.test(text)) return parseNumber(text);
  throw new Error(`frame is "${text}" for ${image}, not a whole number without digit grouping`);
}

function parseFlag(image, text) {
  if ([0, 1].includes(parseNumber(text))) return Boolean(parseNumber(text));
  if (FLAGS.has(text.toLowerCase())) return FLAGS.get(text.toLowerCase());
  throw new Error(`correct is "${text}" for ${image}, not 1 or 0`);
}

function parseCsv(text, delimiter) {
  const field = new RegExp(
    ` *(?:"([^"]*(?:""[^"]*)*)" *|([^${delimiter}\\r\\n]*))([${delimiter}]|\\r\\n?|\\n|$)`,
    "gy",
  );
  const rows = [[]];
  for (const [, quoted, plain, terminator] of text.matchAll(field)) {
    rows.at(-1).push((quoted?.replaceAll('""', '"') ?? plain).trim());
    if (terminator !== delimiter) rows.push([]);
  }
  return rows;
}
