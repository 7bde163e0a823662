// One page of headless Chromium, driven through its DevTools protocol on a pipe.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";

export async function openPage(url) {
  const profile = mkdtempSync(`${tmpdir()}/needle-browser-`);
  const flags = ["--headless", "--remote-debugging-pipe", "--disable-background-networking", "--disable-component-update", `--user-data-dir=${profile}`];
  if (process.getuid() === 0) flags.push("--no-sandbox"); // it does not start as root otherwise
  const browser = spawn("chromium", flags, { stdio: ["ignore", "ignore", "ignore", "pipe", "pipe"] });

  const waiting = new Map();
  const events = [];
  let [received, lastId, sessionId] = ["", 0, undefined];
  browser.stdio[4].setEncoding("utf8").on("data", (more) => {
    const messages = (received + more).split("\0");
    received = messages.pop();
    for (const message of messages.map((text) => JSON.parse(text))) (waiting.get(message.id) ?? ((event) => events.push(event)))(message);
  });
  const send = (method, params = {}) =>
    new Promise((resolve, reject) => {
      waiting.set(++lastId, ({ result, error }) => (error ? reject(new Error(error.message)) : resolve(result)));
      browser.stdio[3].write(`${JSON.stringify({ id: lastId, method, params, sessionId })}\0`);
    });

  async function evaluate(expression) {
    const { result, exceptionDetails } = await send("Runtime.evaluate", { expression, returnByValue: true, awaitPromise: true });
    if (exceptionDetails) throw new Error(result.description);
    return result.value;
  }

  async function until(expression) {
    for (const deadline = Date.now() + 60_000; !(await evaluate(expression)); ) {
      if (Date.now() > deadline) throw new Error(`never true: ${expression}`);
      await new Promise((resolve) => setTimeout(resolve, 20));
    }
  }

  async function close() {
    sessionId = undefined;
    await Promise.all([once(browser, "close"), send("Browser.close")]);
    rmSync(profile, { recursive: true, force: true, maxRetries: 5 });
  }

  const { targetId } = await send("Target.createTarget", { url: "about:blank" });
  ({ sessionId } = await send("Target.attachToTarget", { targetId, flatten: true }));
  for (const domain of ["Runtime", "Network", "Log"]) await send(`${domain}.enable`);
  await send("Page.navigate", { url });
  return { send, evaluate, until, close, events };
}
