import { drawAll, openModelsOnClick } from "./plots.js";

const redraw = () => drawAll(JSON.parse(document.getElementById("figures").textContent));

matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
await redraw();
document.querySelectorAll("[data-figure=pareto]").forEach(openModelsOnClick);
