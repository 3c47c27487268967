// The data source of `irisure report`: JSON inside the page, and labels in localStorage.

import { createRowFinder, getEye, getFrame } from "./catalog.js";
import { state } from "./state.js";

const OMITTED_ITEM = { error: "In the run, but not in this report. irisure review shows every image." };
const KEYLESS_PREFIX = "loaded:"; // for a label from labels.csv whose image is not in the report

export function createReportBackend(report) {
  const items = new Map(report.items.map((item) => [item.row, item]));
  const storageKey = `irisure-${report.storageKey}`;
  let memoryLabels = null; // replaces localStorage where that is unavailable or full

  /** Return key -> { image, frame, eye, correct }. It is read before each use, since other tabs write it too. */
  function readStoredLabels() {
    try {
      return memoryLabels ?? JSON.parse(localStorage.getItem(storageKey)) ?? {};
    } catch {
      return {};
    }
  }

  function describeRow(row) {
    return { image: state.catalog.names[row], frame: getFrame(state.catalog, row), eye: getEye(state.catalog, row) };
  }
  const getSampleId = ({ image, frame, eye }) => JSON.stringify([image, frame, eye]);
  const toAnnotation = (label) => ({ label, correction: null });

  function loadAnnotations() {
    const [entries, annotations] = [Object.entries(readStoredLabels()), new Map()];
    if (!entries.length) return annotations;
    const findRows = createRowFinder(
      state.catalog,
      entries.map(([, label]) => label.image),
    );
    for (const [key, label] of entries) {
      const row = findRows(label).find((candidate) => getSampleId(describeRow(candidate)) === getSampleId(label));
      const isCurrent = key.startsWith(KEYLESS_PREFIX) || (items.get(row)?.key ?? key) === key;
      if (row !== undefined && isCurrent) annotations.set(row, toAnnotation(Boolean(label.correct)));
    }
    return annotations;
  }

  function saveLabels(labels) {
    const changedIds = new Set(labels.map(([row]) => getSampleId(describeRow(row))));
    const entries = Object.entries(readStoredLabels()).filter(([, label]) => !changedIds.has(getSampleId(label)));
    for (const [row, label] of labels.filter(([, value]) => value !== null)) {
      const key = items.get(row)?.key ?? KEYLESS_PREFIX + getSampleId(describeRow(row));
      entries.push([key, { ...describeRow(row), correct: Number(label) }]);
    }
    try {
      localStorage.setItem(storageKey, JSON.stringify(Object.fromEntries(entries)));
      memoryLabels = null;
    } catch {
      memoryLabels = Object.fromEntries(entries);
    }
    return new Map(labels.map(([row, label]) => [row, toAnnotation(label)]));
  }

  const getItem = async (row) => items.get(row) ?? OMITTED_ITEM;
  return {
    isReport: true,
    loadRun: () => report.run,
    loadCatalog() {
      const bytes = Uint8Array.from(atob(report.catalog), (character) => character.charCodeAt(0));
      return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).arrayBuffer();
    },
    loadSuggestions: () => report.suggested,
    loadAnnotations,
    hasImage: (row) => items.has(row),
    loadThumbnail: getItem,
    loadDetails: getItem,
    loadImage: async (row) => items.get(row).source,
    saveLabels,
    hasUnsavedLabels: () => memoryLabels !== null,
    watchAnnotations(listener) {
      window.addEventListener("storage", () => {
        const removed = Array.from(state.annotations.keys(), (row) => [row, toAnnotation(null)]);
        listener(new Map([...removed, ...loadAnnotations()]));
      });
    },
  };
}
