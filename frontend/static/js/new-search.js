// The new search's form draws its reward as it is typed.
import { drawAll, latestOnly } from "./plots.js";
import { bindReward } from "./reward.js";

const form = document.getElementById("new-search");
const { alpha, beta } = form.elements;
const fetchCurve = latestOnly();

async function drawReward() {
  const query = new URLSearchParams({ alpha: alpha.value, beta: beta.value });
  const answer = await fetchCurve(`${form.getAttribute("data-curve")}?${query}`);
  if (answer?.ok) drawAll(answer.body);
}

bindReward(form);
form.addEventListener("input", ({ target }) => [alpha, beta].includes(target) && drawReward());
drawReward();
