// The editor page: keeps the draft, asks for previews, and saves.
import { showErrors } from "./space-errors.js";
import { drawForm, fromDesign, toDesign } from "./space-form.js";

const $ = (id) => document.getElementById(id);
const editor = $("editor");
const opened = JSON.parse($("opened").textContent);
const KEY = `archscout-space:${editor.dataset.user}:${location.pathname}`;
const UNREACHABLE = "The server did not answer, or you are signed out. Your changes are kept in this browser.";

let saved = JSON.stringify(fromDesign(opened.design));
// A kept draft remembers the revision that it started from, so that it cannot overwrite a later save.
let { draft, revision } = JSON.parse(localStorage.getItem(KEY)) ?? { draft: JSON.parse(saved), revision: opened.revision };
const unsaved = () => JSON.stringify(draft) !== saved;

async function send(method, url, body) {
  const headers = { "Content-Type": "application/json", "X-CSRFToken": editor.dataset.csrf };
  try {
    const response = await fetch(url, { method, headers, body: JSON.stringify(body), redirect: "error" });
    return { ok: response.ok, answer: await response.json() };
  } catch {
    return { ok: false, answer: null };
  }
}

function say(notice, text) {
  notice.hidden = !text;
  (notice.firstElementChild ?? notice).textContent = text;
}

function question(rounds) {
  return {
    ...toDesign(draft),
    dataset: $("dataset").value || null,
    ...JSON.parse($("measure-on").value),
    cost: $("cost").value,
    target: $("target").value.trim() || null,
    rounds,
  };
}

const drawn = {};
function showPreview(answer, asked) {
  const homeless = showErrors(editor, answer?.errors ?? {}, asked);
  const problem = !answer ? UNREACHABLE : answer.errors && (homeless.join(" ") || "Correct the marked field to bring this up to date.");
  say($("stale"), problem);
  editor.classList.toggle("stale", Boolean(problem));
  if (problem) return;
  for (const badge of editor.querySelectorAll("[data-shape]")) badge.textContent = answer.shapes[badge.dataset.shape];
  for (const [name, html] of Object.entries(answer.panels)) {
    // Left alone when it is the same, so that it keeps its scroll position and focus.
    if (drawn[name] !== html) editor.querySelector(`[data-panel=${name}]`).innerHTML = drawn[name] = html;
  }
}

// One request at a time. Each adds a round of networks, and an edit starts the rounds again.
let rounds = 0;
let asking = false;
async function preview() {
  rounds = 0;
  if (asking) return;
  asking = $("preview").ariaBusy = true;
  for (let done = false; !done; ) {
    const asked = question(++rounds);
    const { answer } = await send("POST", editor.dataset.previewUrl, asked);
    if (rounds === 0) continue;
    showPreview(answer, asked);
    done = answer?.complete !== false;
  }
  asking = $("preview").ariaBusy = false;
}

function changed() {
  if (!unsaved()) revision = opened.revision;
  $("unsaved").hidden = $("discard").hidden = !unsaved();
  if (unsaved()) localStorage.setItem(KEY, JSON.stringify({ draft, revision }));
  else localStorage.removeItem(KEY);
  preview();
}

async function save(method, url, body) {
  const sent = JSON.stringify(draft);
  const buttons = editor.querySelectorAll("#save, #save-new");
  for (const button of buttons) button.disabled = true;
  const { ok, answer } = await send(method, url, body);
  for (const button of buttons) button.disabled = false;
  if (ok) {
    say($("problem"), "");
    return { ...answer, sent };
  }
  const homeless = answer ? showErrors(editor, answer, body) : [UNREACHABLE];
  say($("problem"), `Not saved. ${homeless.join(" ") || "Correct the marked field."}`);
  editor.querySelector("[aria-invalid]")?.focus();
}

async function saveChanges() {
  const result = await save("PUT", editor.dataset.changeUrl, { ...toDesign(draft), revision });
  if (!result) return false;
  saved = result.sent;
  revision = opened.revision = result.revision;
  editor.querySelector("h1").firstChild.textContent = `${result.name} `;
  changed();
  return true;
}

$("save")?.addEventListener("click", saveChanges);

$("save-new").addEventListener("click", async () => {
  const sameName = opened.revision && draft.name === JSON.parse(saved).name;
  const name = sameName ? `${draft.name.slice(0, 190)} (copy)` : draft.name;
  const result = await save("POST", editor.dataset.createUrl, toDesign({ ...draft, name }));
  if (!result) return;
  localStorage.removeItem(KEY);
  location.assign(`${result.page}?dataset=${$("dataset").value}`);
});

// These use the saved space, which must then be the one on the screen.
for (const link of editor.querySelectorAll("[data-needs-saved]")) {
  link.addEventListener("click", async (event) => {
    if (!unsaved()) return;
    event.preventDefault();
    if (!$("save")) say($("problem"), "Save your changes as a copy first, or discard them.");
    else if (await saveChanges()) location.assign(link.href);
  });
}

function start() {
  drawForm($("design"), draft, opened.catalogue, changed);
  changed();
}

$("discard").addEventListener("click", () => {
  if (!confirm("Discard your unsaved changes?")) return;
  draft = JSON.parse(saved);
  say($("problem"), "");
  start();
});
$("preview").addEventListener("input", preview);
start();
