// The module that Emscripten writes. Its functions are those of ndl.h, and pointers are numbers.
export interface Engine {
  HEAPU8: Uint8Array;
  [name: `_${string}`]: (...values: number[]) => number;
}

export default function createEngine(settings: object): Promise<Engine>;
