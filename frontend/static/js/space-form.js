// The cards that edit a space. While it is edited, a stage carries its own `locked`, so that the lock moves with it.
import { control, element } from "./space-controls.js";

const NAME = { field: "name", kind: "text", label: "Name" };
const SIZES_HELP = "A side, or height×width. The first is the reference’s.";

export function fromDesign({ space, locked }) {
  const draft = structuredClone(space);
  draft.stages?.forEach((stage, at) => (stage.locked = locked.includes(at + 1)));
  return draft;
}

export function toDesign(draft) {
  if (!draft.stages) return { space: draft, locked: [] };
  return {
    space: { ...draft, stages: draft.stages.map(({ locked, ...stage }) => stage) },
    locked: draft.stages.flatMap(({ locked }, at) => (locked ? [at + 1] : [])),
  };
}

export function drawForm(container, draft, catalogue, changed) {
  const controls = (descriptions, owner, path, onchange = changed) =>
    element("div", { class: "controls" }, ...descriptions.map((description) => control(description, owner, path, onchange)));

  const card = (title, path, body, ...header) =>
    element("section", { class: "card part", "aria-label": title, "data-path": path }, element("header", {}, element("h2", {}, title), ...header), body);

  function rearranged(...focusable) {
    drawForm(container, draft, catalogue, changed);
    focusable.map((id) => document.getElementById(id)).find((button) => button && !button.disabled)?.focus();
    changed();
  }

  function stageCard(stage, at, stages) {
    const path = `space.stages.${at}`;
    const tool = (name, text, disabled, act, more = {}) => {
      const onclick = () => {
        const next = act();
        rearranged(`${name}-${next}`, `Lock-${next}`);
      };
      const label = `${name} stage ${at + 1}`.replace(/^(Up|Down)(.*)/, (_, way, rest) => `Move${rest} ${way.toLowerCase()}`);
      return element("button", { id: `${name}-${at}`, "aria-label": label, disabled, onclick, ...more }, text);
    };
    const move = (to) => (stages.splice(to, 0, ...stages.splice(at, 1)), to);
    const tools = element(
      "div",
      { class: "actions" },
      tool("Lock", stage.locked ? "Locked" : "Lock", false, () => ((stage.locked = !stage.locked), at), { "aria-pressed": stage.locked }),
      tool("Up", "↑", at === 0, () => move(at - 1)),
      tool("Down", "↓", at === stages.length - 1, () => move(at + 1)),
      tool("Duplicate", "Duplicate", stages.length >= catalogue.maxStages, () => (stages.splice(at + 1, 0, structuredClone(stage)), at + 1)),
      tool("Remove", "Remove", stages.length === 1, () => (stages.splice(at, 1), Math.min(at, stages.length - 1)), { class: "danger" }),
    );

    // A block with an inner width brings its usual expansion along.
    function edited(field) {
      const usual = field === "blocks" ? catalogue.expansions[stage.blocks.at(-1)] : [];
      if (usual?.length && !usual.some((expansion) => stage.expansions.includes(expansion))) {
        stage.expansions.push(usual[0]);
        document.getElementById(`${path}.expansions`).dispatchEvent(new Event("redraw"));
      }
      changed();
    }

    const [chips, fields] = [true, false].map((wanted) => catalogue.stage.filter(({ kind }) => (kind === "toggles") === wanted));
    const body = element("fieldset", { disabled: stage.locked }, controls([...chips, ...fields], stage, path, edited));
    const note = stage.locked && element("span", { class: "muted small" }, "Only the reference is searched");
    return card(`Stage ${at + 1}`, path, body, element("span", { class: "badge", "data-shape": at, title: "The reference’s output" }), note, tools);
  }

  function addStage() {
    draft.stages.push({ ...structuredClone(catalogue.newStage), widths: [...draft.stages.at(-1).widths], locked: false });
    rearranged(`Lock-${draft.stages.length - 1}`);
  }

  const hint = (text) => element("p", { class: "help" }, text);
  const basics = controls([NAME, { ...catalogue.resolutions, help: SIZES_HELP }], draft, "space");
  const parts = draft.stages
    ? [
        card("Stem", "space.stem", controls(catalogue.stem, draft.stem, "space.stem")),
        element("p", { class: "muted small" }, "Each stage picks one option from each list. ★, or the first number, is the reference network’s."),
        ...draft.stages.map(stageCard),
        element("button", { class: "add", disabled: draft.stages.length >= catalogue.maxStages, onclick: addStage }, "Add a stage"),
        card("Head", "space.head", controls(catalogue.head, draft.head, "space.head")),
      ]
    : [
        card(
          "Cuts of pretrained networks",
          "space.cuts",
          controls(catalogue.pretrained, draft, "space"),
          hint("The ★ backbone, at the largest of each list, is the reference."),
        ),
      ];
  container.replaceChildren(element("section", { class: "card part", "aria-label": "Name and input" }, basics), ...parts);
}
