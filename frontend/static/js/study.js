// A study's figures, drawn again whenever its results are swapped in.
import { drawAll, openModelsOnClick } from "./plots.js";

const redraw = () => drawAll(JSON.parse(document.getElementById("figures").textContent));

async function drawAnew() {
  const plots = await redraw();
  plots.filter((plot) => plot.data.some((trace) => trace.customdata)).forEach(openModelsOnClick);
}

matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
document.body.addEventListener("htmx:afterSettle", ({ target }) => target.id === "study" && drawAnew());
document.body.addEventListener("htmx:beforeCleanupElement", ({ target }) => target.matches?.(".js-plotly-plot") && Plotly.purge(target));
drawAnew();
