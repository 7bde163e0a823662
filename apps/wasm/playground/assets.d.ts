// What scripts/bundle_playground.py embeds: two data: URLs, and the text of the demo's tools.
declare const assets: { wasm: string; demo: string; tools: string };
export default assets;
