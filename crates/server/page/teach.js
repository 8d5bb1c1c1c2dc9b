// The form for corrections, which differs by task.

import { $, element, number, percent } from "./dom.js";

const field = (caption, properties) => element("label", {}, element("bdi", {}, caption), element("input", properties));
const inputs = (selector) => [...$("fields").querySelectorAll(selector)];

export function buildFields({ task, outputs }) {
  const names = outputs.map((output) => output.name);
  if (task === "rating") {
    $("fields").replaceChildren(...names.map((name) => field(name, { type: "number", step: "any", title: name })));
  } else if (task === "multilabel") {
    const boxes = names.map((name) => field(name, { type: "checkbox", value: name }));
    const other = field("A new label", { id: "label", autocomplete: "off" });
    $("fields").replaceChildren(element("div", { className: "boxes" }, ...boxes), other);
  } else {
    const known = element("datalist", { id: "known" }, ...names.map((value) => element("option", { value })));
    const label = field("The right class, known or new", { id: "label", autocomplete: "off", required: true });
    $("fields").replaceChildren(label, known);
    $("label").setAttribute("list", "known");
  }
}

/** Starts from what the model says, since most of several labels are usually right. */
export function suggest({ labels }) {
  for (const box of inputs("[type=checkbox]")) box.checked = labels.includes(box.value);
}

export function correction({ task }) {
  if (task === "rating") {
    const given = inputs("input").filter((input) => input.value !== "");
    return { ratings: Object.fromEntries(given.map((input) => [input.title, input.valueAsNumber])) };
  }
  const label = $("label").value.trim();
  if (task === "class") return { label };
  return { labels: [...inputs(":checked").map((box) => box.value), ...(label ? [label] : [])] };
}

/** A sentence on the output that a lesson raised most or, for several labels or ratings, moved most. */
export function change(before, after) {
  const [old, now] = [before, after].map((answer) => new Map(Object.entries(answer.ratings ?? answer.scores)));
  const move = ([output, value]) => ("label" in after ? Number : Math.abs)(value - (old.get(output) ?? 0));
  const [output, value] = [...now].reduce((most, entry) => (move(entry) > move(most) ? entry : most));
  const spell = after.ratings ? number : percent;
  if (!old.has(output)) return `“${output}” is new, at ${spell(value)}.`;
  return `“${output}” went from ${spell(old.get(output))} to ${spell(value)}.`;
}
