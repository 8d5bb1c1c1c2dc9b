// Holds the present input, and asks the server about it whenever it changes.

import { showAnswer, showEvidence } from "./answer.js";
import { adoptToken, call, remember } from "./api.js";
import { $, counted } from "./dom.js";
import { markedText, picture, plot } from "./figures.js";
import { buildFields, change, correction, suggest } from "./teach.js";

const PROMPTS = {
  text: ["Text", "Type or paste a text", "The answer appears as you type."],
  image: ["Picture", "", "Drop, paste or choose a picture to see its answer."],
  series: ["Series", "Paste numbers, a line for each channel", "Paste numbers or drop a file to see the answer."],
  vector: ["Numbers", "Paste a row of numbers", "Paste numbers or drop a file to see the answer."],
};

let model, learning;
/** The input as the server takes it, or null, and the output whose evidence is wanted, or null for the likeliest. */
let question = { input: null, output: null };
let answer = null;
/** The rows of the last table that was dropped. */
let rows = [];
let showAll = false;
let asking = Promise.resolve();

/** `action`, with whatever goes wrong in it shown on the page. */
const reported = (action) => async (...values) => {
  try {
    $("problem").textContent = "";
    await action(...values);
  } catch (error) {
    if (error.status === 401) lock();
    else $("problem").textContent = error.message;
  }
};

function lock() {
  if (!$("unlock").hidden) $("problem").textContent = "the token is wrong";
  $("main").hidden = true;
  $("unlock").hidden = false;
  $("token").select();
}

async function describe() {
  ({ model, learning } = await call("info"));
  const unit = { class: ["class", "classes"], multilabel: ["label", "labels"], rating: ["rating", "ratings"] }[model.task];
  const facts = [counted(model.outputs.length, ...unit), counted(model.stored_examples, "example", "examples")];
  if (model.taught_examples) facts.push(`${model.taught_examples} taught`);
  $("facts").textContent = [...facts, model.encoder.split("/").pop()].join(" · ");
  buildFields(model);
}

async function start() {
  adoptToken();
  await describe();
  [$("prompt").textContent, $("typed").placeholder, $("waiting").textContent] = PROMPTS[model.kind];
  if (model.kind === "vector" && model.inputs.length > 1) $("typed").placeholder = model.inputs.join(", ");
  $("main").dataset.kind = model.kind;
  $("file").accept = model.kind === "image" ? "image/*" : "";
  $("unlock").hidden = true;
  $("main").hidden = false;
  $(model.kind === "image" ? "choose" : "typed").focus();
}

/** One question is out at a time, and those that a newer one overtakes are never sent. */
function ask(input, output = null) {
  const isNew = input !== question.input;
  const mine = (question = { input, output });
  if (isNew) draw([]);
  $("main").ariaBusy = "true";
  const settle = async () => {
    if (mine !== question) return;
    const show = (reply) => mine === question && present(reply, isNew);
    try {
      if (input === null) return show(null);
      // A picture's evidence takes dozens of predictions, so its answer goes ahead.
      if (model.kind === "image" && isNew) show(await call("predict/full", { inputs: input }));
      show(await call("explain", mine));
    } catch (error) {
      show(null);
      if (mine === question) throw error;
    } finally {
      $("main").ariaBusy = String(mine !== question);
    }
  };
  asking = asking.then(input === null ? settle : reported(settle));
  return asking;
}

function present(reply, isNew) {
  answer = reply;
  $("waiting").hidden = Boolean(answer);
  $("verdict").hidden = !answer;
  $("evidence").hidden = !answer?.regions;
  $("teach").hidden = !(answer && learning);
  if (!answer) return;
  showAnswer(answer, { showAll, onChoose: (output) => ask(question.input, output) });
  if (isNew) suggest(answer);
  if (answer.regions) {
    showEvidence(answer);
    draw(answer.regions);
  }
}

function draw(regions) {
  const { input } = question;
  // The marks lie behind the text area and set its height. The space keeps a last empty line from collapsing.
  if (model.kind === "text") $("marks").replaceChildren(...markedText($("typed").value, regions), " ");
  const figure = input && { image: picture, series: plot }[model.kind];
  $("figure").replaceChildren(...(figure ? [figure(input, regions)] : []));
}

function numbersIn(line) {
  return line.trim().split(/\s*[,;\t]\s*| +/).map((word) => {
    if (/^(|nan|null)$/i.test(word)) return null;
    if (!Number.isFinite(Number(word))) throw new Error(`“${word}” is not a number`);
    return Number(word);
  });
}

function typed() {
  const text = $("typed").value;
  if (!text.trim()) return null;
  if (model.kind === "text") return text;
  const lines = text.replace(/[[\]]/g, "").trim().split(/\s*\n\s*/).map((line) => numbersIn(line.replace(/,$/, "")));
  const isColumn = lines.every((line) => line.length === 1);
  return model.kind === "vector" ? lines.flat() : isColumn ? [lines.flat()] : lines;
}

/** Asks about what `read` gives. If it throws, the old answer goes too. */
function replaceInput(read) {
  $("learned").textContent = "";
  let input = null;
  try {
    input = read();
  } finally {
    ask(input);
  }
}

function showRow() {
  const row = rows[$("row").valueAsNumber - 1];
  if (!row) return;
  const lines = row.series ?? [row.vector ?? []];
  $("typed").value = row.text ?? lines.map((line) => line.map(String).join(", ")).join("\n");
  replaceInput(typed);
  if (row.error) throw new Error(row.error);
}

async function open(file) {
  if (!file || !model) return;
  $("file-name").textContent = file.name;
  $("stepper").hidden = true;
  if (model.kind === "image") {
    const reader = new FileReader();
    reader.onloadend = () => replaceInput(() => reader.result);
    return reader.readAsDataURL(file);
  }
  const isProse = model.kind === "text" && /\.(txt|md)$/i.test(file.name);
  const table = isProse ? { rows: [{ text: await file.text() }] } : await call("read", file);
  ({ rows } = table);
  if (rows.length === 0) throw new Error("the file has no rows");
  Object.assign($("row"), { max: rows.length, value: 1 });
  $("rows").textContent = `of ${table.truncated ? "the first " : ""}${rows.length}`;
  $("stepper").hidden = rows.length === 1;
  showRow();
}

async function teach() {
  const example = { input: question.input, ...correction(model) };
  await asking;
  const before = answer;
  const learned = await call("learn", { examples: [example] });
  await describe();
  await ask(question.input);
  if (!answer || question.input !== example.input) return;
  suggest(answer);
  $("learned").textContent = `${learned.corrected ? "Corrected" : "Learned"} and saved. ${change(before, answer)}`;
  $("submit").focus();
}

function on(target, type, action) {
  target.addEventListener(type, (event) => {
    if (["submit", "drop"].includes(type)) event.preventDefault();
    reported(action)(event);
  });
}

on($("typed"), "input", () => replaceInput(typed));
on($("row"), "input", showRow);
on($("choose"), "click", () => $("file").click());
on($("file"), "change", () => open($("file").files[0]).finally(() => ($("file").value = "")));
on($("teach"), "submit", teach);
on($("more"), "click", () => {
  showAll = !showAll;
  present(answer, false);
});
on($("unlock"), "submit", () => {
  remember($("token").value);
  return start();
});
on(window, "hashchange", start);
on(document, "paste", (event) => model?.kind === "image" && open(event.clipboardData.files[0]));
on(document, "drop", (event) => open(event.dataTransfer.files[0]));
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    event.preventDefault();
    $("source").classList.toggle("dropping", type === "dragover");
  });
}
reported(start)();
