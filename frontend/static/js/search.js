// A search's page. The form #lens holds how it is looked at; the address, the plots and the table follow it.
import { drawAll, latestOnly, openModelsOnClick } from "./plots.js";
import { bindReward } from "./reward.js";

const INSIGHTS_EVERY_MS = 5000;
const PLOTTED = ["cost", "target", "alpha", "beta", "axis", "timing"];
const form = document.getElementById("lens");
const pareto = document.querySelector("[data-figure=pareto]");
const [fetchFigures, fetchInsights] = [latestOnly(), latestOnly()];
const field = (name) => form.elements[name];
const touched = new Set(new URLSearchParams(location.search).keys());
let drawn = null; // the last full set of trials, with its revision and the query that it answers
let insightsTimer = null;

function query(names = [...touched]) {
  const given = ([name, value]) => value && touched.has(name) && names.includes(name);
  return new URLSearchParams([...new FormData(form)].filter(given));
}

/** Adds the trials that a live update sent to those drawn already. */
function withEarlierTrials(figure) {
  const earlier = drawn.trials;
  const at = figure.data.findIndex((trace) => trace.uid === "trials");
  const fresh = figure.data[at];
  const replaced = new Set(fresh?.customdata);
  const merged = { ...earlier };
  for (const key of ["x", "y", "customdata", "hovertext"]) {
    merged[key] = [...earlier[key].filter((_, index) => !replaced.has(earlier.customdata[index])), ...(fresh?.[key] ?? [])];
  }
  figure.data.splice(fresh ? at : drawn.position, fresh ? 1 : 0, merged);
}

function markSelection(figure) {
  const bits = BigInt(`0x${field("selected").value || 0}`);
  for (const trace of figure.data.filter((trace) => trace.customdata && !trace.meta.search)) {
    trace.selectedpoints = bits ? trace.customdata.flatMap((number, at) => ((bits >> BigInt(number)) & 1n ? [at] : [])) : null;
  }
}

async function refreshFigures() {
  const asked = String(query(PLOTTED));
  const since = drawn?.query === asked ? `&since=${drawn.revision}` : "";
  const answer = await fetchFigures(`${form.dataset.figures}?${asked}${since}`);
  if (!answer) return;
  const problems = answer.ok ? [] : Object.entries(answer.body);
  document.getElementById("lens-error").textContent = problems.map(([name, [text]]) => `${name}: ${text}`).join(" ");
  if (!answer.ok) return;
  const { figures, revision, partial } = answer.body;
  if (partial) withEarlierTrials(figures.pareto);
  const position = figures.pareto.data.findIndex((trace) => trace.uid === "trials");
  drawn = position < 0 ? null : { query: asked, revision, position, trials: figures.pareto.data[position] };
  markSelection(figures.pareto);
  await drawAll(figures);
  if (!pareto.listening) listenToPlot();
}

async function refreshInsights() {
  insightsTimer = null;
  const answer = await fetchInsights(`${form.dataset.insights}?${query(PLOTTED)}`);
  if (!answer?.ok) return;
  document.getElementById("leanings").innerHTML = answer.body.leanings;
  await drawAll(answer.body.figures);
}

function refreshTable() {
  htmx.ajax("GET", `${form.dataset.trials}${location.search}`, { source: "#trials", target: "#trials" });
}

function change(values = {}) {
  for (const [name, value] of Object.entries(values)) {
    field(name).value = value;
    touched.add(name);
  }
  history.replaceState(null, "", `?${query()}`);
  document.getElementById("clear-selection").hidden = !field("selected").value;
  refreshTable();
}

function listenToPlot() {
  pareto.listening = true;
  openModelsOnClick(pareto);
  pareto.on("plotly_selected", (selection) => {
    if (!selection?.lassoPoints && !selection?.range) return; // a redraw reports an empty one
    const own = selection.points.filter((point) => point.customdata && !point.data.meta.search);
    change({ selected: own.reduce((bits, point) => bits | (1n << BigInt(point.customdata)), 1n).toString(16) });
  });
  pareto.on("plotly_deselect", () => change({ selected: "" }));
}

document.addEventListener("input", ({ target }) => {
  if (target.form !== form || !target.name) return;
  if (target.name === "cost") field("target").value = "";
  if (target.name === "alpha") touched.add("beta"); // a preset sets both
  change({ [target.name]: target.value, page: "" });
  if (target.closest("[data-redraws]")) {
    refreshFigures();
    insightsTimer ??= setTimeout(refreshInsights, 500);
  }
});
document.addEventListener("click", (event) => {
  const sort = event.target.closest("[data-sort]")?.dataset.sort;
  const pageLink = event.target.closest("#trials .pages a");
  if (sort) change({ sort, reverse: field("sort").value === sort && !field("reverse").value ? "1" : "", page: "" });
  if (pageLink) {
    event.preventDefault();
    change({ page: new URL(pageLink.href).searchParams.get("page") });
  }
});
document.getElementById("clear-selection").addEventListener("click", () => {
  change({ selected: "" });
  Plotly.relayout(pareto, { selections: [] });
  refreshFigures();
});
document.body.addEventListener("revision-changed", () => {
  refreshFigures();
  refreshTable();
  insightsTimer ??= setTimeout(refreshInsights, INSIGHTS_EVERY_MS);
});
document.body.addEventListener("annotated", refreshTable);
form.addEventListener("submit", (event) => event.preventDefault());
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => refreshFigures().then(refreshInsights));

bindReward(form);
await refreshFigures();
refreshInsights();
