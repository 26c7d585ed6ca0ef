// The models ticked for comparison. They are kept for the tab, so that they can come from several searches.
const KEY = "compared";
const tray = document.getElementById("tray");
const read = () => JSON.parse(sessionStorage.getItem(KEY) ?? "[]");

function show(keys = read()) {
  sessionStorage.setItem(KEY, JSON.stringify(keys));
  for (const box of document.querySelectorAll("[data-compare]")) box.checked = keys.includes(box.dataset.compare);
  const [text, link] = tray.children;
  tray.hidden = keys.length === 0;
  text.textContent = keys.length === 1 ? "Tick another model to compare." : `${keys.length} models ticked`;
  link.hidden = keys.length < 2;
  link.search = new URLSearchParams(keys.map((key) => ["model", key]));
}

document.addEventListener("change", ({ target }) => {
  const key = target.dataset.compare;
  if (key) show([...read().filter((other) => other !== key), ...(target.checked ? [key] : [])]);
});
tray.querySelector("button").addEventListener("click", () => show([]));
document.body.addEventListener("htmx:load", () => show());
show();
