// The little of Node that bench.mjs uses.
declare module "node:fs" {
  export function readFileSync(path: string): Uint8Array;
}
declare module "node:process" {
  export const argv: string[];
  export const stdin: object;
}
declare module "node:readline" {
  export function createInterface(options: { input: object }): AsyncIterable<string>;
}
