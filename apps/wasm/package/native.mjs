// Calls the C interface, and moves its strings and results across.

/** @type {import("./types").ErrorCode[]} In the order of ndl_status, from 1. */
const CODES = [
  "bad_argument",
  "bad_options",
  "bad_model",
  "bad_tools",
  "context_overflow",
  "bad_state",
  "cancelled",
  "out_of_memory",
  "internal_error",
];

export class NeedleError extends Error {
  /** @param {import("./types").ErrorCode} code @param {string} message */
  constructor(code, message) {
    super(message);
    this.name = "NeedleError";
    this.code = code;
  }
}

/** Stands for an argument through which a function returns a number or a pointer. */
export const OUT = Symbol("out");

export class Native {
  #results;

  /** @param {import("./engine.mjs").Engine} engine */
  constructor(engine) {
    this.engine = engine;
    this.#results = this.allocate(16);
  }

  /**
   * Tensors are read faster on a cache line.
   * @param {number} size
   */
  allocate(size) {
    const address = size < 2 ** 31 && this.engine._aligned_alloc(64, 64 * Math.floor(size / 64 + 1));
    if (!address) throw new NeedleError("out_of_memory", "out of memory");
    return address;
  }

  /**
   * Returns the address of a copy, which ends with a NUL.
   * @param {Uint8Array} bytes
   */
  copyIn(bytes) {
    const address = this.allocate(bytes.length + 1);
    this.engine.HEAPU8.set(bytes, address);
    this.engine.HEAPU8[address + bytes.length] = 0;
    return address;
  }

  /**
   * Reads and frees a string that the engine returned.
   * @param {number} address
   */
  takeString(address) {
    const heap = this.engine.HEAPU8;
    const bytes = heap.subarray(address, heap.indexOf(0, address));
    const text = new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes);
    this.engine._ndl_free(address);
    return text;
  }

  /**
   * Calls ndl_NAME, adding its `error` argument. Returns what it wrote to each OUT.
   * @param {string} name
   * @param {(number | string | typeof OUT)[]} values
   */
  call(name, ...values) {
    /** @type {number[]} */
    const strings = [];
    let count = 0;
    try {
      const lowered = [...values, OUT].map((value) => {
        if (typeof value === "symbol") return this.#results + 4 * count++;
        if (typeof value === "number") return value;
        if (value.includes("\0")) throw new NeedleError("bad_argument", "a text may not hold U+0000");
        return strings[strings.push(this.copyIn(new TextEncoder().encode(value))) - 1];
      });
      const status = this.engine[`_ndl_${name}`](...lowered);
      const results = [...new Uint32Array(this.engine.HEAPU8.buffer, this.#results, count)];
      const error = results.pop();
      if (status === 0) return results;
      throw new NeedleError(CODES[status - 1], error ? this.takeString(error) : "out of memory");
    } finally {
      for (const address of strings) this.engine._free(address);
    }
  }
}
