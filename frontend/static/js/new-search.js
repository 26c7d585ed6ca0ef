// The soft and hard presets fill in alpha and beta, and show when those match them.
const { alpha, beta } = document.getElementById("new-search").elements;
const presets = document.querySelectorAll("[data-alpha]");

function mark() {
  for (const preset of presets) {
    preset.ariaPressed = +preset.dataset.alpha === alpha.valueAsNumber && +preset.dataset.beta === beta.valueAsNumber;
  }
}

for (const preset of presets) {
  preset.addEventListener("click", () => {
    alpha.value = +preset.dataset.alpha;
    beta.value = +preset.dataset.beta;
    mark();
  });
}
alpha.form.addEventListener("input", mark);
mark();
