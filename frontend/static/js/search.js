// The live search: redraws the plots when it changes, and opens the model behind a point.
import { drawAll } from "./plots.js";

const pareto = document.querySelector("[data-figure=pareto]");
let latest = 0;

async function refresh() {
  const mine = ++latest;
  const response = await fetch(pareto.dataset.source);
  const figures = response.ok && (await response.json());
  if (figures && mine === latest) await drawAll(figures);
}

document.body.addEventListener("revision-changed", refresh);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", refresh);
await refresh();
pareto.on("plotly_click", ({ points }) => location.assign(`${pareto.dataset.models}${points[0].customdata}/`));
pareto.on("plotly_hover", () => pareto.classList.add("pointing"));
pareto.on("plotly_unhover", () => pareto.classList.remove("pointing"));
