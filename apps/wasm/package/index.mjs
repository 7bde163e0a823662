// needle's C interface as JavaScript classes. The type declarations describe them.
import createEngine from "./engine.mjs";
import { Native, NeedleError, OUT } from "./native.mjs";

export { NeedleError };

/** @typedef {import("./types").AskOptions} AskOptions */
/** @typedef {import("./types").Envelope} Envelope */

const [REASONING, PROSE, ENVELOPE] = [1, 2, 3]; // of ndl_event
const MILLISECONDS_BETWEEN_YIELDS = 10;

/** @type {FinalizationRegistry<{native: Native, handle: number}>} */
const abandoned = new FinalizationRegistry(({ native, handle }) => {
  native.engine._ndl_conversation_free(handle);
});

/** Lets the event loop run. Unlike a timer, a message has no least delay. */
function yieldToEvents() {
  const { port1, port2 } = new MessageChannel();
  return new Promise((resolve) => {
    port1.onmessage = () => resolve(port1.close());
    port2.postMessage(null);
  });
}

/** @param {unknown} data @param {string} name */
function bytesOf(data, name) {
  if (ArrayBuffer.isView(data)) return new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  if (data instanceof ArrayBuffer) return new Uint8Array(data);
  throw new NeedleError("bad_argument", `${name}: expected an ArrayBuffer or a Uint8Array`);
}

class Conversation {
  #native;
  #handle;
  /** @type {Promise<unknown>} */
  #lastTurn = Promise.resolve();
  #unanswered = 0;

  /** @param {Native} native @param {number} handle */
  constructor(native, handle) {
    this.#native = native;
    this.#handle = handle;
    abandoned.register(this, { native, handle }, this);
  }

  /** @param {string | object} input @param {AskOptions} options */
  ask(input, options = {}) {
    ++this.#unanswered;
    const turn = this.#lastTurn.then(() => this.#answer(input, options)).finally(() => --this.#unanswered);
    this.#lastTurn = turn.catch(() => {});
    return turn;
  }

  undo() {
    this.#native.call("undo", this.#idle());
  }

  reset() {
    this.#native.call("reset", this.#idle());
  }

  free() {
    abandoned.unregister(this);
    this.#native.engine._ndl_conversation_free(this.#handle);
    this.#handle = 0;
  }

  #idle() {
    if (this.#unanswered > 0) throw new NeedleError("bad_state", "a turn is under way; await it first");
    return this.#live();
  }

  #live() {
    if (this.#handle === 0) throw new NeedleError("bad_state", "the conversation was freed");
    return this.#handle;
  }

  /** @param {string | object} input @param {AskOptions} options @returns {Promise<Envelope>} */
  async #answer(input, { onText, signal, ...decoding }) {
    const native = this.#native;
    const text = typeof input === "string" ? input : JSON.stringify(input);
    if (!text) throw new NeedleError("bad_argument", "the input is empty");
    native.call("start", this.#live(), text, JSON.stringify(decoding));
    try {
      for (let yielded = performance.now(); ; ) {
        signal?.throwIfAborted();
        const [event, address] = native.call("next", this.#live(), OUT, OUT);
        if (event === ENVELOPE) return JSON.parse(native.takeString(address));
        if (event === REASONING || event === PROSE) {
          const said = native.takeString(address);
          onText?.(said, event === REASONING ? "reasoning" : "prose");
        }
        if (performance.now() - yielded < MILLISECONDS_BETWEEN_YIELDS) continue;
        await yieldToEvents();
        yielded = performance.now();
      }
    } catch (error) {
      native.engine._ndl_cancel(this.#handle);
      throw error;
    }
  }
}

class Model {
  #native;
  #handle;

  /** @param {Native} native @param {number} handle */
  constructor(native, handle) {
    this.#native = native;
    this.#handle = handle;
    this.info = JSON.parse(native.takeString(native.call("model_describe", handle, OUT)[0]));
  }

  /** @param {import("./types").ConversationOptions} options */
  conversation(options = {}) {
    const [handle] = this.#native.call("conversation_new", this.#handle, JSON.stringify(options), OUT);
    return new Conversation(this.#native, handle);
  }

  /** @param {string} text */
  embed(text) {
    const native = this.#native;
    const [size] = native.call("model_embed", this.#handle, 0, 0, 0, OUT);
    const vector = native.allocate(4 * size);
    try {
      native.call("model_embed", this.#handle, String(text), vector, size, OUT);
      return new Float32Array(native.engine.HEAPU8.buffer, vector, size).slice();
    } finally {
      native.engine._free(vector);
    }
  }
}

/**
 * Each model has an instance of the engine to itself, so the garbage collector frees all of its
 * memory, which WebAssembly cannot otherwise give back.
 * @type {typeof import("./types").load}
 */
export async function load(bytes, { wasm, ...options } = {}) {
  const archive = bytesOf(bytes, "bytes");
  const settings = wasm ? { wasmBinary: bytesOf(wasm, "wasm"), locateFile: () => "engine.wasm" } : {};
  const engine = await createEngine({ ...settings, printErr: () => {} }).catch((error) => {
    throw new NeedleError("internal_error", `engine.wasm cannot be loaded: ${error.message}`);
  });
  const native = new Native(engine);
  const json = JSON.stringify({ chunk: 32, ...options, copy: false });
  const [handle] = native.call("model_load", native.copyIn(archive), archive.length, json, OUT);
  return new Model(native, handle);
}
