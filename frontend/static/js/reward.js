// The reward's controls: presets and the doubling rule are other ways to set alpha and beta.

export function bindReward(form) {
  const { alpha, beta } = form.elements;
  const doubling = form.querySelector("[data-doubling]");
  const presets = form.querySelectorAll("[data-alpha]");

  function reflect() {
    for (const preset of presets) {
      preset.ariaPressed = +preset.dataset.alpha === alpha.valueAsNumber && +preset.dataset.beta === beta.valueAsNumber;
    }
    if (document.activeElement !== doubling) {
      const same = alpha.valueAsNumber === beta.valueAsNumber;
      doubling.value = same ? +(100 * (2 ** -alpha.valueAsNumber - 1)).toFixed(1) : "";
    }
  }

  function set(withinTarget, pastTarget) {
    alpha.value = withinTarget;
    beta.value = pastTarget;
    alpha.dispatchEvent(new Event("input", { bubbles: true }));
  }

  for (const preset of presets) preset.addEventListener("click", () => set(+preset.dataset.alpha, +preset.dataset.beta));
  doubling.addEventListener("input", () => {
    const exponent = +(-Math.log2(1 + doubling.valueAsNumber / 100)).toFixed(4);
    if (exponent <= 0) set(exponent, exponent);
  });
  form.addEventListener("input", reflect);
  reflect();
}
