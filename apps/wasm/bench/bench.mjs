// For scripts/bench_wasm.py: continues each line of standard input, and prints the envelope.
//
//   node bench.mjs PACKAGE/index.mjs MODEL.cact NEW_TOKENS
import { readFileSync } from "node:fs";
import { argv, stdin } from "node:process";
import { createInterface } from "node:readline";

/** @type {typeof import("needle-wasm")} */
const { load } = await import(argv[2]);
const model = await load(readFileSync(argv[3]));
for await (const line of createInterface({ input: stdin })) {
  const conversation = model.conversation({ raw: true, max_new_tokens: Number(argv[4]) });
  console.log(JSON.stringify(await conversation.ask(line)));
  conversation.free();
}
