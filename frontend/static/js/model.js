// A model's page: its plots, and the download that begins when an export that was asked for is ready.
import { drawAll } from "./plots.js";

const redraw = () => drawAll(JSON.parse(document.getElementById("figures").textContent));

redraw();
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
document.body.addEventListener("htmx:load", ({ target }) => target.querySelector("[data-begin]")?.click());
