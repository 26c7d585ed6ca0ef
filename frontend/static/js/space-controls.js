// One control for each kind of field in the catalogue. Each edits `owner[field]` in place and leaves checking to the server.

export function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) made.addEventListener(name.slice(2), value);
    else if (name.startsWith("aria-") || value !== false) made.setAttribute(name, value);
  }
  made.append(...children.filter(Boolean));
  return made;
}

// What is not a number stays text, so that it is shown again as it was typed.
const number = (text) => (text.trim() && Number.isFinite(+text) ? +text : text);
const words = (text) => text.split(/[\s,;]+/).filter(Boolean);

function size(word) {
  const sides = word.split(/[x×]/i).map(number);
  return sides.length === 1 ? [sides[0], sides[0]] : sides;
}

const TEXT = {
  text: { read: (text) => text, write: (value) => value },
  number: { read: (text) => (text.trim() ? number(text) : null), write: (value) => value ?? "" },
  list: { read: (text) => words(text).map(number), write: (values) => values.join(", ") },
  sizes: {
    read: (text) => words(text.replace(/\s*[x×]\s*/gi, "×")).map(size),
    write: (sizes) => sizes.map((sides) => (sides.length === 2 && sides[0] === sides[1] ? sides[0] : sides.join("×"))).join(", "),
  },
};

function typed({ field, kind, optional }, owner, id, changed) {
  const { read, write } = TEXT[kind];
  const oninput = ({ target }) => changed((owner[field] = read(target.value)));
  return element("input", { id, value: write(owner[field]), placeholder: optional && "None", autocomplete: "off", oninput });
}

function choice({ field, options }, owner, id, changed) {
  const onchange = ({ target }) => changed((owner[field] = options[target.selectedIndex].value));
  const entries = options.map(({ value, label }) => element("option", { selected: value === owner[field] }, label));
  return element("select", { id, onchange }, ...entries);
}

const flag = (control, ...rest) =>
  choice({ ...control, options: [{ value: false, label: "No" }, { value: true, label: "Yes" }] }, ...rest);

function moveFocus(event) {
  const step = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
  if (!step || event.target.value) return;
  const stops = [...event.currentTarget.querySelectorAll("button, input")];
  stops.at((stops.indexOf(event.target) + step) % stops.length).focus();
  event.preventDefault();
}

/** One tab stop, with arrow keys inside. Where it is `starred`, the first chosen value is the reference. */
function toggles({ field, label, options, open, starred = true }, owner, id, changed) {
  const bar = element("div", { id, class: "chips", role: "toolbar", "aria-labelledby": `${id}-label`, onkeydown: moveFocus });
  const labels = new Map(options.map(({ value, label }) => [value, label]));
  const others = (value) => owner[field].filter((other) => other !== value);

  function choose(values, focused) {
    owner[field] = values;
    draw();
    bar.querySelector(`[data-value="${CSS.escape(focused)}"]`)?.focus();
    changed();
  }

  function chip([value, text]) {
    const at = owner[field].indexOf(value);
    const onclick = () => choose(at < 0 ? [...owner[field], value] : others(value), value);
    const star = { class: "star", title: "The reference", "aria-label": `${text} as the reference`, "aria-pressed": at === 0 };
    return element(
      "span",
      { class: `chip ${at < 0 ? "" : at || !starred ? "on" : "on first"}` },
      element("button", { "data-value": value, "aria-pressed": at >= 0, onclick }, text),
      starred && at >= 0 && element("button", { ...star, onclick: () => choose([value, ...others(value)], value) }, at ? "☆" : "★"),
    );
  }

  function add({ target }) {
    const value = number(target.value);
    target.value = "";
    if (value !== "") choose(owner[field].includes(value) ? owner[field] : [...owner[field], value], value);
  }

  // Kept across redraws: removing an input that has the focus fires its change event again.
  const another = open && element("input", { placeholder: "+", inputmode: "decimal", "aria-label": `Add to ${label}`, onchange: add });
  if (another) bar.append(another);

  function draw() {
    for (const value of owner[field]) if (!labels.has(value)) labels.set(value, String(value));
    for (const old of bar.querySelectorAll(".chip")) old.remove();
    bar.prepend(...[...labels].map(chip));
    bar.querySelectorAll("button, input").forEach((stop, at) => (stop.tabIndex = at ? -1 : 0));
  }

  draw();
  bar.addEventListener("redraw", draw);
  return bar;
}

/** `path` is the field as the server's errors name it. */
export function control(description, owner, parent, changed) {
  const { field, kind, label, help } = description;
  const path = `${parent}.${field}`;
  const input = ({ toggles, choice, flag }[kind] ?? typed)(description, owner, path, () => changed(field));
  const title = element(kind === "toggles" ? "span" : "label", { id: `${path}-label`, for: kind !== "toggles" && path }, label);
  return element("div", { class: `control ${kind}-control`, "data-path": path }, title, input, help && element("p", { class: "help" }, help));
}
