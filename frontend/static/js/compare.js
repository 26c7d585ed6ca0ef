import { drawAll, openModelsOnClick } from "./plots.js";

const redraw = () => drawAll(JSON.parse(document.getElementById("figures").textContent));

matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
document.body.addEventListener("htmx:afterSettle", redraw); // a live page has fetched its figures again
await redraw();
document.querySelectorAll("[data-figure=pareto]").forEach(openModelsOnClick);
