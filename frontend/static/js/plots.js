// Draws the server's Plotly figures in the page's colours.

const CONFIG = {
  responsive: true,
  displaylogo: false,
  modeBarButtons: [["zoom2d", "pan2d", "resetScale2d", "toImage"]],
};

function draw(element, { data, layout }) {
  const { color, fontFamily } = getComputedStyle(element);
  const themed = {
    ...layout,
    font: { color, family: fontFamily, size: 12 },
    modebar: { bgcolor: "rgba(0,0,0,0)", color: "#8a94a3", activecolor: color },
  };
  element.toggleAttribute("data-empty", data.length === 0);
  const lasso = "lasso" in element.dataset && { displayModeBar: true, modeBarButtons: [["lasso2d", ...CONFIG.modeBarButtons[0]]] };
  return Plotly.react(element, data, themed, { ...CONFIG, ...lasso });
}

/** Draws each figure into the element whose `data-figure` names it. */
export function drawAll(figures) {
  const elements = [...document.querySelectorAll("[data-figure]")].filter((element) => figures[element.dataset.figure]);
  return Promise.all(elements.map((element) => draw(element, figures[element.dataset.figure])));
}

/** A function that fetches JSON. It gives null if a later call has begun meanwhile, or the server is away. */
export function latestOnly() {
  let latest = 0;
  return async (url) => {
    const mine = ++latest;
    try {
      const response = await fetch(url);
      const body = await response.json();
      return mine === latest ? { ok: response.ok, body } : null;
    } catch {
      return null;
    }
  };
}

/** A click on a point of this drawn plot opens its model. */
export function openModelsOnClick(plot) {
  plot.on("plotly_click", ({ points: [point] }) => {
    if (point.customdata) location.assign(`/searches/${point.data.meta.search ?? plot.dataset.search}/models/${point.customdata}/`);
  });
  plot.on("plotly_hover", () => plot.classList.add("pointing"));
  plot.on("plotly_unhover", () => plot.classList.remove("pointing"));
}
