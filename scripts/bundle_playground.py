"""Makes the playground one file, which works when it is opened from a disk.

    python3 scripts/bundle_playground.py PACKAGE_FOLDER OUT.html

A page from a disk may not load the files beside it, so each becomes a data: URL.
"""

import base64
import json
import re
import sys
from pathlib import Path

APPS = Path(__file__).resolve().parents[1] / "apps"
SOURCE = APPS / "wasm/playground"


def data_url(content: bytes, media_type: str = "application/octet-stream") -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def module_url(source: str) -> str:
    """A data: URL has no folder, so its relative imports become names in the import map."""
    return data_url(source.replace('from "./', 'from "needle-wasm/').encode(), "text/javascript")


def main() -> None:
    package, out = map(Path, sys.argv[1:])
    assets = {
        "wasm": data_url((package / "engine.wasm").read_bytes()),
        "demo": data_url((APPS / "demo/gen3/demo.cact").read_bytes()),
        "tools": (APPS / "demo/tools.json").read_text("utf-8"),
    }
    sources = {
        f"needle-wasm/{path.name}": path.read_text("utf-8") for path in package.glob("*.mjs")
    }
    sources["needle-wasm"] = sources.pop("needle-wasm/index.mjs")
    sources["playground-assets"] = f"export default {json.dumps(assets)};"
    imports = {name: module_url(source) for name, source in sorted(sources.items())}
    head = (
        f"<style>\n{(SOURCE / 'playground.css').read_text('utf-8')}</style>\n"
        f'<script type="importmap">{json.dumps({"imports": imports})}</script>\n'
        f'<script type="module">\n{(SOURCE / "playground.mjs").read_text("utf-8")}</script>'
    )
    page = (SOURCE / "index.html").read_text("utf-8")
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(re.sub("<!-- scripts/bundle.*-->", lambda _: head, page), "utf-8")


if __name__ == "__main__":
    main()
