// Draws an input, shaded by the weights of its regions.

import { element, shape, styled } from "./dom.js";

const SHOWN_CHANNELS = 8;
const BUCKETS = 600;

/** Weights below this are all drawn faintly, however they compare with each other. */
const LEAST_SCALE = 0.01;

/** A function that gives a node the side and the strength of one of `items`. */
export function shader(items) {
  const greatest = items.reduce((most, { weight }) => Math.max(most, Math.abs(weight)), LEAST_SCALE);
  return (node, { weight }) => {
    node.classList.add(weight < 0 ? "against" : "for");
    return styled(node, { strength: Math.abs(weight) / greatest });
  };
}

export function markedText(text, regions) {
  // Regions count code points, and JavaScript's strings do not.
  const [characters, shade, nodes] = [Array.from(text), shader(regions), []];
  let done = 0;
  const upTo = (end) => characters.slice(done, (done = end)).join("");
  for (const region of regions.toSorted((a, b) => a.start - b.start)) {
    nodes.push(upTo(region.start), shade(element("mark", {}, upTo(region.end)), region));
  }
  return [...nodes, upTo(characters.length)];
}

export function picture(url, regions) {
  const [image, shade] = [element("img", { src: url, alt: "The picture" }), shader(regions)];
  const cells = regions.map(({ box: [x, y, right, bottom], weight }) =>
    shade(shape("rect", { x, y, width: right - x, height: bottom - y }), { weight }));
  const overlay = shape("svg", { preserveAspectRatio: "none", "aria-hidden": true }, ...cells);
  const frame = element("div", { className: "picture" }, image, overlay);
  image.onload = () => {
    overlay.setAttribute("viewBox", `0 0 ${image.naturalWidth} ${image.naturalHeight}`);
    styled(frame, { aspect: image.naturalWidth / image.naturalHeight });
  };
  image.onerror = () => frame.replaceWith(element("p", { className: "quiet" }, "The browser cannot show this file."));
  return frame;
}

export function plot(channels, regions = []) {
  const [lanes, shade] = [channels.slice(0, SHOWN_CHANNELS), shader(regions)];
  const spans = regions.map((region) =>
    shade(shape("rect", { x: region.start, width: region.end - region.start, height: lanes.length }), region));
  const frame = { viewBox: `0 0 ${lanes[0].length} ${lanes.length}`, preserveAspectRatio: "none" };
  const label = `A series of ${lanes[0].length} steps`;
  const traces = lanes.map((values, lane) => shape("path", { d: trace(values, lane) }));
  return shape("svg", { ...frame, class: "plot", role: "img", "aria-label": label }, ...spans, ...traces);
}

function extremes(values) {
  const widen = ([low, high], value) => [Math.min(low, value), Math.max(high, value)];
  return values.filter((value) => value !== null).reduce(widen, [Infinity, -Infinity]);
}

/** A path that breaks at gaps. It visits both extremes of each bucket, so a spike in a long series shows. */
function trace(values, lane) {
  const [[least, greatest], stride] = [extremes(values), Math.ceil(values.length / BUCKETS)];
  const y = (value) => lane + 0.92 - 0.84 * (greatest > least ? (value - least) / (greatest - least) : 0.5);
  let [path, pen] = ["", "M"];
  for (let step = 0; step < values.length; step += stride) {
    const [low, high] = extremes(values.slice(step, step + stride));
    if (low <= high) path += `${pen}${step + stride / 2} ${y(low)}V${y(high)}`;
    pen = low <= high ? "L" : "M";
  }
  return path;
}
