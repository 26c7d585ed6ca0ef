// Puts the server's messages at the fields that they name.
import { element } from "./space-controls.js";

const reworded = (message) =>
  message
    .replace(/^Tuple should have at least 1 item.*/, "Give at least one.")
    .replace(/^Tuple should have at most (\d+) items.*/, "Give at most $1.")
    .replace(/, unable to parse string as an? \w+/, "");

/** Gives the messages that belong to no field. A message about one item of a list quotes it from `sent`. */
export function showErrors(root, errors, sent) {
  for (const old of root.querySelectorAll(".errorlist")) old.remove();
  for (const input of root.querySelectorAll("[aria-invalid]")) {
    input.removeAttribute("aria-invalid");
    input.removeAttribute("aria-describedby");
  }
  const homeless = [];
  for (const [path, messages] of Object.entries(errors)) {
    const home = [...root.querySelectorAll("[data-path]")].findLast(({ dataset }) => `${path}.`.startsWith(`${dataset.path}.`));
    const message = reworded([messages].flat().join(" "));
    if (!home) {
      homeless.push(message);
      continue;
    }
    const id = `${home.dataset.path}-error`;
    if (document.getElementById(id)) continue;
    const item = path === home.dataset.path ? undefined : path.split(".").reduce((part, key) => part?.[key], sent);
    home.append(element("p", { id, class: "errorlist", role: "alert" }, item === undefined ? message : `“${item}”: ${message}`));
    const input = home.matches(".control") && home.querySelector(":scope > :is(input, select)");
    if (input) {
      input.setAttribute("aria-invalid", "true");
      input.setAttribute("aria-describedby", id);
    }
  }
  return homeless;
}
