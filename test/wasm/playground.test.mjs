import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import test, { after } from "node:test";
import { pathToFileURL } from "node:url";

import { openPage } from "./browser.mjs";
import { LIGHT, path, tools } from "./support.mjs";

const url = pathToFileURL(path("build/wasm/playground/index.html")).href;
const page = await openPage(url);
after(page.close);
await page.until("document.getElementById('submit')?.disabled === false");

const node = (id) => `document.getElementById("${id}")`;
const text = (id) => page.evaluate(`${node(id)}.innerText`);
const fill = (id, value) => page.evaluate(`${node(id)}.value = ${JSON.stringify(value)}`);

async function ask(request) {
  await fill("request", request);
  await page.evaluate(`${node("submit")}.click()`);
  await page.until(`${node("verdict")}.textContent !== "Working"`);
  return text("verdict");
}

async function drop(file) {
  const data = { items: [], files: [path(file)], dragOperationsMask: 1 };
  for (const type of ["dragEnter", "dragOver", "drop"]) await page.send("Input.dispatchDragEvent", { type, x: 50, y: 50, data });
}

async function shoot(name, width, height, scheme) {
  await page.send("Emulation.setDeviceMetricsOverride", { width, height, deviceScaleFactor: 1, mobile: width < 500 });
  await page.send("Emulation.setEmulatedMedia", { features: [{ name: "prefers-color-scheme", value: scheme }] });
  assert.ok((await page.evaluate("document.documentElement.scrollWidth")) <= width);
  mkdirSync(path("build/wasm/screenshots"), { recursive: true });
  const { data } = await page.send("Page.captureScreenshot");
  writeFileSync(path(`build/wasm/screenshots/${name}.png`), data, "base64");
}

test("a call, a decline and a withheld call", async () => {
  assert.equal(await ask("tell me a joke"), "No tool fits");
  assert.equal(await ask(LIGHT), "Call");
  assert.match(await text("calls"), /set_light\(\s+room: "kitchen",\s+on: true\s+\)/);
  assert.match(await text("figures"), /\d\.\d%[^]*\d ms/);
  await shoot("wide", 1120, 700, "light");
  assert.equal(await ask("dim the hall light to 150%"), "Withheld");
  assert.match(await text("calls"), /was withheld: .*150/);
  await shoot("phone", 360, 900, "dark");
  assert.equal(await ask("set a timer for twenty minutes"), "Call");
  assert.match(await text("calls"), /minutes was corrected from 1 to 20/);
});

test("tools can be edited, and their text stays text", async () => {
  await fill("tools", "[{");
  assert.equal(await ask(LIGHT), "Failed");
  assert.match(await text("tools-error"), /line 1/);
  const markup = `<img src=x><b>${"x".repeat(60)}</b>`;
  await fill("tools", JSON.stringify([...tools, { name: markup, parameters: false }]));
  assert.equal(await ask(LIGHT), "Call");
  assert.ok((await text("notes")).includes("<img src=x><b>xxx"));
  assert.equal(await page.evaluate("document.querySelectorAll('img, b').length"), 0);
  await shoot("narrow", 320, 900, "light");
});

test("a dropped archive is used, and any other file leaves it in place", async () => {
  await fill("tools", JSON.stringify(tools));
  await drop("apps/demo/gen2/demo.cact");
  await page.until(`${node("model-facts")}.textContent.startsWith("Generation 2")`);
  await drop("apps/demo/tools.json");
  await page.until(`${node("model-error")}.textContent.startsWith("tools.json: ")`);
  assert.equal(await text("model-name"), "demo.cact");
  assert.equal(await ask(LIGHT), "Call");
});

test("nothing was fetched, thrown or logged", () => {
  const of = (method) => page.events.filter((event) => event.method === method).map((event) => event.params);
  const fetched = of("Network.requestWillBeSent").map(({ request }) => request.url);
  assert.deepEqual(fetched.filter((each) => !each.startsWith("data:")), [url]);
  assert.deepEqual([...of("Runtime.exceptionThrown"), ...of("Log.entryAdded")], []);
});
