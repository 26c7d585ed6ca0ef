// On a model's page: curves that grow while it trains, and the preview of a photo to try.
import { drawAll } from "./plots.js";

const POLL_MS = 1500;
const source = document.querySelector("[data-live]")?.dataset.live;

async function follow() {
  const response = await fetch(source).catch(() => null);
  if (response?.ok) {
    const { training, progress, figures } = await response.json();
    if (!training) return location.reload();
    document.getElementById("training-progress")?.setAttribute("value", progress);
    await drawAll(figures);
  }
  setTimeout(follow, POLL_MS);
}

if (source) setTimeout(follow, POLL_MS);

document.getElementById("photo")?.addEventListener("change", ({ target }) => {
  const preview = document.getElementById("tried");
  URL.revokeObjectURL(preview.src);
  preview.hidden = true;
  preview.onload = () => (preview.hidden = false);
  if (target.files.length) preview.src = URL.createObjectURL(target.files[0]);
});
