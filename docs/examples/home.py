"""An MCP server with two tools, for docs/actions.md."""

from pathlib import Path
from typing import Literal

from mcp.server import MCPServer

server = MCPServer("home", log_level="WARNING")
Room = Literal["kitchen", "bedroom", "hall", "office", "garage"]


def record(action: str) -> dict[str, bool]:
    with Path("home.log").open("a") as log:
        print(action, file=log)
    return {"ok": True}


@server.tool()
def set_light(room: Room, on: bool, brightness: int = 100) -> dict[str, bool]:
    """Switch or dim a light"""
    return record(f"{room} light at {brightness if on else 0}%")


@server.tool()
def set_timer(minutes: int, label: str = "") -> dict[str, bool]:
    """Start a countdown"""
    return record(f"timer for {minutes} minutes {label}".strip())


server.run()
