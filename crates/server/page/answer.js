// Shows a prediction and its evidence.

import { $, element, number, percent, styled } from "./dom.js";
import { plot, shader } from "./figures.js";

const SHOWN_SCORES = 6;
const SHOWN_REGIONS = 4;

const span = (className, ...children) => element("span", { className }, ...children);
const name = (text) => element("bdi", { className: "clipped", title: text }, text);

/** The rows on show, by their outputs. They are reused, so that a bar moves to its new length. */
let scoreRows = new Map();

export function showAnswer(answer, { showAll, onChoose }) {
  const { ratings, intervals, scores, familiarity, unfamiliar } = answer;
  const entries = ratings ? Object.entries(ratings) : Object.entries(scores).sort((a, b) => b[1] - a[1]);
  const isOneClass = "label" in answer && entries.length === 1;
  const shown = isOneClass ? [] : entries.slice(0, showAll || ratings ? undefined : SHOWN_SCORES);
  $("headline").replaceChildren(...headline(answer, isOneClass));

  const [focused, old] = [document.activeElement, scoreRows];
  scoreRows = new Map(shown.map(([output]) => [output, old.get(output) ?? scoreRow(output, onChoose)]));
  $("scores").replaceChildren(...scoreRows.values());
  if ($("scores").contains(focused)) focused.focus();
  for (const [output, value] of shown) {
    const row = scoreRows.get(output);
    const [, middle, figure] = row.children;
    row.ariaPressed = String(output === answer.explained);
    figure.textContent = ratings ? number(value) : percent(value);
    middle.className = ratings ? "quiet" : "bar";
    if (ratings) middle.textContent = `likely ${intervals[output].map(number).join(" to ")}`;
    // Measuring fixes the length from which the bar moves.
    else if (middle.offsetWidth >= 0) styled(middle, { share: value });
  }
  $("more").hidden = Boolean(ratings) || entries.length <= SHOWN_SCORES;
  $("more").ariaExpanded = String(showAll);
  $("more").textContent = showAll ? "Show fewer" : `Show all ${entries.length}`;

  $("familiarity").className = unfamiliar ? "warning" : "quiet";
  $("familiarity").replaceChildren(
    element("strong", {}, unfamiliar ? "Unfamiliar. " : "Familiar. "),
    unfamiliar
      ? "This is unlike what the model has seen, so do not rely on the answer."
      : `${percent(familiarity)} of known examples look stranger.`);
}

function headline({ label, confidence, labels, ratings, explained, unfamiliar }, isOneClass) {
  if (isOneClass) return [element("bdi", {}, `${unfamiliar ? "unlike" : "like"} ${label}`)];
  if (labels) return [element("bdi", {}, target({ labels }))];
  const output = label ?? explained ?? Object.keys(ratings)[0];
  const figure = ratings ? number(ratings[output]) : percent(confidence);
  return [element("bdi", {}, output), " ", span("confidence", figure)];
}

function scoreRow(output, onChoose) {
  const parts = [name(output), span("bar"), span("figure")];
  return element("button", { className: "score", onclick: () => onChoose(output) }, ...parts);
}

function target({ label, labels, ratings }, explained) {
  if (!ratings) return label ?? (labels.join(", ") || "no label");
  return ratings[explained] === null ? "not rated" : number(ratings[explained]);
}

export function showEvidence({ explained, regions, neighbours, ratings }) {
  $("explained").textContent = explained;
  $("legend").textContent = `What each part does to the ${ratings ? "rating" : "score"}: blue raises it, orange lowers it.`;
  const strongest = regions.toSorted((a, b) => Math.abs(b.weight) - Math.abs(a.weight)).slice(0, SHOWN_REGIONS);
  const decimals = Math.min(6, Math.max(0, 1 - Math.floor(Math.log10(Math.abs(strongest[0]?.weight || 1)))));
  const amount = (size) => (ratings ? size.toFixed(decimals) : (100 * size).toFixed(1));
  const shadeRegion = shader(regions);
  $("regions").replaceChildren(...strongest.sort((a, b) => b.weight - a.weight).map((region) =>
    element("li", {}, name(place(region)), ...weighed(region, shadeRegion, amount))));

  const shadeNeighbour = shader(neighbours);
  $("neighbours").replaceChildren(...neighbours.map((neighbour) =>
    element("li", { title: `${neighbour.id ?? neighbour.row}: similarity ${neighbour.similarity.toFixed(2)}` },
      span("example", span("tag clipped", target(neighbour, explained)), content(neighbour)),
      ...weighed(neighbour, shadeNeighbour, (share) => `${Math.round(100 * share)}%`))));
  $("unshown").hidden = neighbours.length === 0 || neighbours.some((neighbour) => "id" in neighbour);
}

function weighed(item, shade, amount) {
  return [shade(span("balance"), item), span("figure", (item.weight < 0 ? "−" : "+") + amount(Math.abs(item.weight)))];
}

function place({ text, box, column, value, start, end }) {
  if (box) return `x ${box[0]}–${box[2]}, y ${box[1]}–${box[3]}`;
  if (column !== undefined) return `${column} = ${value ?? "missing"}`;
  return text ?? `steps ${start}–${end - 1}`;
}

function content({ row, id, text, image, series, vector }) {
  if (image) return span("example", element("img", { src: image, alt: "" }), name(String(id)));
  if (series) return plot(series);
  if (vector) return name(vector.map((value) => (value === null ? "–" : number(value))).join("  "));
  return text === undefined ? span("quiet", `example ${row}`) : name(text);
}
