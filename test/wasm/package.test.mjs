import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import test from "node:test";
import { isDeepStrictEqual } from "node:util";

import { load, NeedleError } from "../../build/wasm/package/index.mjs";
import { LIGHT, LIGHT_CALLS, path, read, tools } from "./support.mjs";

const model = await load(read("apps/demo/gen3/demo.cact"));
const needle = (...words) => JSON.parse(execFileSync(path("build/release/bin/needle"), ["-q", ...words]));
const alone = await model.conversation({ tools }).ask(LIGHT);

test("a round of a call and its result", async () => {
  const conversation = model.conversation({ tools });
  const heard = { reasoning: "", prose: "" };
  const onText = (text, part) => (heard[part] += text);
  // The second waits for the first.
  const [call, reply] = await Promise.all([LIGHT, { ok: true }].map((input) => conversation.ask(input, { onText })));
  assert.deepEqual(call.function_calls, LIGHT_CALLS);
  assert.deepEqual([heard.reasoning.trim(), heard.prose, reply.text], [call.reasoning, "Done.", "Done."]);
  assert.equal(model.info.kernels, "simd128");
  const pending = conversation.ask(LIGHT);
  assert.throws(() => conversation.reset(), { code: "bad_state" });
  await pending;
  conversation.reset();
  conversation.free();
  await assert.rejects(conversation.ask(LIGHT), { code: "bad_state" });
});

test("an aborted turn, or one whose listener throws, leaves no trace", async () => {
  const conversation = model.conversation({ tools });
  const controller = new AbortController();
  const options = { signal: controller.signal, onText: () => controller.abort() };
  await assert.rejects(conversation.ask("weather in Oslo", options), { name: "AbortError" });
  await assert.rejects(conversation.ask("weather in Oslo", { onText: () => assert.fail("mine") }), /mine/);
  assert.deepEqual((await conversation.ask(LIGHT)).logprobs, alone.logprobs);
});

test("bad input is a NeedleError, and the model goes on", async () => {
  await assert.rejects(load(new Uint8Array()), { code: "bad_model" });
  await assert.rejects(load(new Uint8Array(), { wasm: new Uint8Array(4) }), { code: "internal_error" });
  await assert.rejects(load("model.cact"), { code: "bad_argument" });
  assert.throws(() => model.conversation({ tools: "[{" }), { code: "bad_tools" });
  assert.throws(() => model.conversation({ tols: [] }), { code: "bad_options", message: /tols/ });
  assert.throws(() => model.embed(LIGHT), NeedleError);
  const conversation = model.conversation({ tools, max_new_tokens: 2 ** 32 + 1 });
  await assert.rejects(conversation.ask("a\0b"), { code: "bad_argument" });
  assert.equal((await conversation.ask("é".repeat(1e6))).error_code, "context_overflow");
  assert.deepEqual((await conversation.ask(LIGHT)).logprobs, alone.logprobs);
});

test("schemas that are deep, or have counts beyond 32 bits, or need PCRE2", async () => {
  let deep = { type: "string" };
  for (let depth = 0; depth < 60; ++depth) deep = { type: "object", properties: { a: deep } };
  const city = { enum: ["oslo", "Oslo"], maxLength: 2 ** 32 + 1, pattern: "^(?=.)\\p{Lu}\\p{L}+$" };
  const weather = { name: "get_weather", parameters: { properties: { city }, required: ["city"] }, triggers: ["weather"] };
  const conversation = model.conversation({ tools: [weather, { name: "deep", parameters: deep }], guard: "off" });
  const envelope = await conversation.ask("weather in Oslo");
  assert.deepEqual(envelope.tools_offered, ["get_weather", "deep"]);
  assert.deepEqual(envelope.function_calls[0].arguments, { city: "Oslo" });
});

test("the guard corrects, the search stems, and the model is told the day", async () => {
  const twenty = await model.conversation({ tools }).ask("set a timer for twenty minutes");
  assert.deepEqual(twenty.corrected.map(({ to }) => to), [20]);

  const reminder = { name: "create_reminder", parameters: { date: { type: "string", format: "date" } } };
  const ask = (options) => model.conversation({ tools: [...tools, reminder], max_tools: 1, ...options }).ask("remind me");
  const told = await ask({ now: "2027-01-05T09:30" });
  assert.deepEqual(told.tools_offered, ["create_reminder"]);
  assert.deepEqual(told.logprobs, (await ask({ system: "date: 2027-01-05 Tue" })).logprobs);
  assert.ok((await ask({})).prompt_tokens > (await ask({ now: "none" })).prompt_tokens);
});

test("an embedding is the program's", async () => {
  const file = "test/data/cases/gen3-plain.cact";
  const vector = (await load(read(file))).embed(LIGHT);
  const wanted = JSON.parse(execFileSync(path("build/release/bin/needle"), ["embed", "--model", path(file)], { input: LIGHT }));
  assert.ok(wanted.reduce((sum, value, i) => sum + value * vector[i], 0) > 0.999);
});

for (const generation of [2, 3]) {
  test(`the generation ${generation} demo scores within a point of the program`, async () => {
    const [file, list] = [`apps/demo/gen${generation}/demo.cact`, "apps/demo/cases.jsonl"];
    const demo = await load(read(file));
    const cases = read(list).toString().trim().split("\n").map(JSON.parse);
    let right = 0;
    for (const { query, answers } of cases) {
      const conversation = demo.conversation({ tools });
      right += isDeepStrictEqual((await conversation.ask(query)).function_calls, answers);
      conversation.free();
    }
    const { accuracy } = needle("eval", path(list), "--model", path(file), "--tools", path("apps/demo/tools.json"), "--no-prefix-cache", "--json");
    assert.ok(Math.abs(right / cases.length - accuracy) <= 0.01, `${right} against ${accuracy}`);
  });

  test(`a damaged generation ${generation} archive is refused, or runs`, async () => {
    const whole = read(`apps/demo/gen${generation}/demo.cact`);
    const wasm = read("build/wasm/package/engine.wasm");
    let refused = 0;
    // The header, the codebooks and the first records, with values that could wrap in 32 bits.
    for (let offset = 4; offset < 360; offset += 4) {
      const sound = whole.readUInt32LE(offset);
      for (const value of [2 ** 32 - 1, (sound + 2 ** 30) % 2 ** 32, sound + 1]) {
        const bytes = Buffer.from(whole);
        bytes.writeUInt32LE(value % 2 ** 32, offset);
        try {
          await (await load(bytes, { wasm })).conversation({ tools }).ask("hi", { max_new_tokens: 1 });
        } catch (error) {
          assert.equal(error.code, "bad_model", `${value} at ${offset}: ${error}`);
          ++refused;
        }
      }
    }
    assert.ok(refused > 100);
  });
}

test("the packed package runs its README's example outside the checkout", (t) => {
  const cwd = mkdtempSync(`${tmpdir()}/needle-`);
  t.after(() => rmSync(cwd, { recursive: true }));
  const run = (program, ...words) => execFileSync(program, words, { cwd, encoding: "utf8", stdio: "pipe" }).trim();
  const npm = (...words) => run("npm", ...words, "--offline", "--no-audit", "--cache", "cache");
  writeFileSync(`${cwd}/package.json`, "{}");
  npm("install", npm("pack", path("build/wasm/package")));
  writeFileSync(`${cwd}/main.mjs`, run("cat", "node_modules/needle-wasm/README.md").match(/```js\n([^`]*)```/)[1]);
  writeFileSync(`${cwd}/tools.json`, read("apps/demo/tools.json"));
  writeFileSync(`${cwd}/model.cact`, read("apps/demo/gen2/demo.cact"));
  assert.equal(run("node", "main.mjs"), '[{"name":"get_weather","arguments":{"city":"Oslo"}}]');
});
