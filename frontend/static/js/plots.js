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
  return Plotly.react(element, data, themed, CONFIG);
}

/** Draws each figure into the element whose `data-figure` names it. */
export function drawAll(figures) {
  const elements = [...document.querySelectorAll("[data-figure]")].filter((element) => figures[element.dataset.figure]);
  return Promise.all(elements.map((element) => draw(element, figures[element.dataset.figure])));
}
