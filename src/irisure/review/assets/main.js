// Loads the run and starts the views.

import { decodeCatalog } from "./catalog.js";
import { enqueue, mergeAnnotations } from "./changes.js";
import { initializeChart } from "./chart.js";
import { initializeCommands } from "./commands.js";
import { initializeDetails } from "./details.js";
import { getElement } from "./dom.js";
import { initializeGrid } from "./grid.js";
import { initializeInspector } from "./inspector.js";
import { initializeNavigation } from "./navigation.js";
import { createReportBackend } from "./report-backend.js";
import { createServerBackend } from "./server-backend.js";
import { initializeSidebar } from "./sidebar.js";
import { showMessage, state, subscribe, update } from "./state.js";
import { initializeToolbar, renderMessage } from "./toolbar.js";
import { initializeViewer } from "./viewer.js";

subscribe(["message"], renderMessage);
window.addEventListener("error", ({ message }) => showMessage(message, true));
window.addEventListener("unhandledrejection", ({ reason }) => showMessage(reason.message, true));

const report = JSON.parse(getElement("report").textContent);
const backend = report ? createReportBackend(report) : createServerBackend();
const [run, buffer] = await Promise.all([backend.loadRun(), backend.loadCatalog()]);
update({ backend, run, catalog: decodeCatalog(buffer, run) });
update({ annotations: await backend.loadAnnotations() });
await initializeNavigation();

// The toolbar comes first, since it shows and hides the views that the others measure.
initializeToolbar();
initializeSidebar();
initializeChart();
initializeGrid();
initializeViewer();
initializeInspector();
initializeDetails();
initializeCommands();
document.body.dataset.target = run.target;
document.body.removeAttribute("aria-busy");

backend.watchAnnotations(mergeAnnotations);
// Another browser, or another server of the same run, may have saved changes meanwhile.
window.addEventListener("focus", () => enqueue(async () => update({ annotations: await backend.loadAnnotations() })));
window.addEventListener("beforeunload", (event) => {
  if (state.pendingCount || backend.hasUnsavedLabels?.()) event.preventDefault();
});
