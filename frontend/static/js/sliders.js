// Each slider shows its value.
document.getElementById("sliders").addEventListener("input", ({ target }) => {
  if (target.type === "range") target.labels[0].querySelector("output").value = target.value;
});
