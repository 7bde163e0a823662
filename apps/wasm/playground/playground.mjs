// Whatever comes from a user or a model is shown through textContent, never as markup.
import { load } from "needle-wasm";
import assets from "playground-assets";

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 */
function typed(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`the page has no ${type.name} #${id}`);
  return found;
}

const byId = (/** @type {string} */ id) => typed(id, HTMLElement);
const request = typed("request", HTMLInputElement);
const tools = typed("tools", HTMLTextAreaElement);
const file = typed("file", HTMLInputElement);
const guard = typed("guard", HTMLSelectElement);

/** @type {import("needle-wasm").Model | undefined} */
let model;
/** The request that is being answered. A newer one cancels it. */
let asking = new AbortController();
let offeredTools = "";

/** @param {string} tag @param {string} text @param {string} className */
function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

const messageOf = (/** @type {unknown} */ error) => (error instanceof Error ? error.message : String(error));
const bytesAt = async (/** @type {string} */ url) => (await fetch(url)).arrayBuffer();

/** @param {import("needle-wasm").Call} call @param {string} tone @param {string[]} remarks */
function callCard(call, tone, remarks) {
  const values = Object.entries(call.arguments).map(([key, value]) => `  ${key}: ${JSON.stringify(value)}`);
  const card = element("div", "", `call ${tone}`);
  card.append(element("pre", values.length ? `${call.name}(\n${values.join(",\n")}\n)` : `${call.name}()`));
  card.append(...remarks.map((remark) => element("p", remark)));
  return card;
}

/** @param {import("needle-wasm").Correction} correction */
function correctionText({ argument, from, to, why }) {
  const [before, after] = [from, to].map((value) => (value === null ? "nothing" : JSON.stringify(value)));
  return `${argument} was corrected from ${before} to ${after}: ${why}`;
}

/** @param {string} text @param {string} tone */
function showVerdict(text, tone = "") {
  Object.assign(byId("verdict"), { textContent: text, className: `badge ${tone}`, hidden: false });
}

function clearAnswer() {
  for (const id of ["hint", "figures", "more"]) byId(id).hidden = true;
  for (const id of ["reasoning", "calls", "notes"]) byId(id).replaceChildren();
  byId("result").hidden = false;
}

/** @param {import("needle-wasm").Envelope} envelope @param {number} milliseconds */
function showAnswer(envelope, milliseconds) {
  const { function_calls: calls, suppressed_calls: suppressed, confidence } = envelope;
  if (!envelope.success) showVerdict("Failed", "failed");
  else if (suppressed.length) showVerdict("Withheld", "withheld");
  else if (calls.length) showVerdict(calls.length > 1 ? `${calls.length} calls` : "Call", "called");
  else showVerdict("No tool fits");

  byId("reasoning").textContent = envelope.reasoning;
  byId("calls").replaceChildren(
    ...calls.map((call, index) =>
      callCard(call, "called", envelope.corrected.filter((each) => each.call === index).map(correctionText)),
    ),
    ...envelope.withheld.map(({ message, question }, index) =>
      callCard(suppressed[index], "withheld", question ? [message, question] : [message]),
    ),
  );
  const notes = [...(envelope.error ? [envelope.error] : []), ...envelope.warnings];
  byId("notes").replaceChildren(...notes.map((note) => element("li", note)));
  // Rounded down, so that only certainty shows as 100%.
  byId("confidence").textContent = confidence === null ? "none" : `${(Math.floor(confidence * 1000) / 10).toFixed(1)}%`;
  byId("time").textContent = `${milliseconds.toFixed(milliseconds < 10 ? 1 : 0)} ms`;
  byId("tokens").textContent = `${envelope.prompt_tokens ?? 0}, ${envelope.token_ids.length}`;
  byId("envelope").textContent = JSON.stringify(envelope, null, 2);
  byId("figures").hidden = byId("more").hidden = false;
}

async function ask() {
  if (!model || !request.value) return;
  asking.abort();
  const { signal } = (asking = new AbortController());
  clearAnswer();
  showVerdict("Working");
  byId("tools-error").textContent = "";
  const start = performance.now();
  let conversation;
  try {
    const level = /** @type {"off" | "on" | "strict"} */ (guard.value);
    conversation = model.conversation({ tools: tools.value, guard: level });
    const onText = (/** @type {string} */ text) => byId("reasoning").append(text);
    showAnswer(await conversation.ask(request.value, { signal, onText }), performance.now() - start);
  } catch (error) {
    if (signal.aborted) return;
    showVerdict("Failed", "failed");
    byId("notes").append(element("li", conversation ? messageOf(error) : "The tools cannot be used."));
    if (!conversation) byId("tools-error").textContent = messageOf(error);
  } finally {
    conversation?.free();
  }
}

/**
 * A model's own tools replace those in the editor, unless the user has changed them.
 * @param {string} text
 */
function offerTools(text) {
  if (tools.value !== offeredTools) return;
  tools.value = text;
  offeredTools = tools.value;
}

/**
 * If the file is no model, the one before stays.
 * @param {File} [archive] The demo, if absent.
 */
async function openModel(archive) {
  byId("model-error").textContent = "";
  try {
    const bytes = await (archive ? archive.arrayBuffer() : bytesAt(assets.demo));
    model = await load(bytes, { wasm: await bytesAt(assets.wasm) });
    const { generation, layers, tools: stored } = model.info;
    const facts = `Generation ${generation}, ${layers} layers, ${(bytes.byteLength / 1e6).toFixed(1)} MB.`;
    byId("model-name").textContent = archive?.name ?? "The demo, a toy that knows five tools";
    byId("model-facts").textContent = `${facts} Drop a .cact file here to change it.`;
    byId("use-demo").hidden = !archive;
    byId("examples").hidden = Boolean(archive);
    offerTools(stored ?? assets.tools);
    typed("submit", HTMLButtonElement).disabled = false;
  } catch (error) {
    byId("model-error").textContent = `${archive?.name ?? "The demo"}: ${messageOf(error)}`;
  }
}

byId("ask").addEventListener("submit", (event) => {
  event.preventDefault();
  ask();
});
guard.addEventListener("change", ask);
for (const example of byId("examples").children) {
  example.addEventListener("click", () => {
    request.value = example.textContent ?? "";
    ask();
  });
}

byId("use-demo").addEventListener("click", () => openModel());
byId("choose").addEventListener("click", () => file.click());
file.addEventListener("change", () => {
  if (file.files?.length) openModel(file.files[0]);
  file.value = ""; // so that the same file can be chosen again
});
addEventListener("dragover", (event) => {
  if (!event.dataTransfer?.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.add("dragging");
});
addEventListener("dragleave", () => document.body.classList.remove("dragging"));
addEventListener("drop", (event) => {
  const dropped = event.dataTransfer?.files ?? [];
  if (dropped.length === 0) return;
  event.preventDefault();
  document.body.classList.remove("dragging");
  if (dropped.length === 1) openModel(dropped[0]);
  else byId("model-error").textContent = "Drop one file at a time.";
});

openModel();
