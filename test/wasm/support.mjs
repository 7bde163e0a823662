import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

export const path = (relative) => fileURLToPath(new URL(`../../${relative}`, import.meta.url));
export const read = (relative) => readFileSync(path(relative));

export const tools = JSON.parse(read("apps/demo/tools.json"));
export const LIGHT = "turn on the kitchen light";
export const LIGHT_CALLS = [{ name: "set_light", arguments: { room: "kitchen", on: true } }];
