"""A real MCP server for tests: `mcp_server.py http PORT` or `mcp_server.py stdio FOLDER`.

Over HTTP the address's path is the folder. Its `settings.json` sets the server's quirks, and each
call adds a line to its `calls`.
"""

import base64
import json
import os
import signal
import sys
import time
from pathlib import Path

import anyio
import uvicorn
from mcp import MCPError, types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

TEXT = {"type": "object", "properties": {"text": {"type": "string"}}}
READS = {"annotations": {"readOnlyHint": True}}
TOOLS = {
    "echo": {"description": "Say it back.", "inputSchema": TEXT | {"required": ["text"]}},
    "measure": {"description": "Needs size > 0 <b>", "outputSchema": TEXT | {"required": ["text"]}},
    "slow": {"description": "Wait until the file `go` is there."},
    "history": {"description": "List the calls so far.", **READS},
    "whoami": {"description": "Repeat the credential."},
    "flood": {},
    "reject": {},
    "die": {},
    "picture": READS,
    "count": {"description": "Tell of progress until the file `go` is there."},
    "ask": {},
}
PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk"
    "+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)
MEDIA = [
    {"type": "text", "text": "A green dot"},
    {"type": "image", "data": PIXEL, "mimeType": "image/png"},
    {"type": "audio", "data": "UklGRg==", "mimeType": "audio/wav"},
    {"type": "resource_link", "name": "dot", "uri": "file:///dot.png"},
]


def folder_of(context):
    return Path(context.request.url.path if context.request else sys.argv[2])


def settings_in(folder):
    path = folder / "settings.json"
    return json.loads(path.read_text()) if path.exists() else {}


async def until_exists(path):
    while not path.exists():
        await anyio.sleep(0.02)


async def list_tools(context, params):
    folder = folder_of(context)
    settings = settings_in(folder)
    if settings.get("stalls"):
        with (folder / "listing").open("a") as listing:
            listing.write(".")
        await until_exists(folder / "go")
    tools = [
        types.Tool.model_validate(
            {"name": name, "inputSchema": TEXT, **fields, **settings.get(name, {})}
        )
        for name, fields in TOOLS.items()
    ]
    start = int(params.cursor or 0) if params else 0
    end = start + settings.get("page", len(tools))
    cursor = "1" if settings.get("loops") else str(end) if end < len(tools) else None
    return types.ListToolsResult(tools=tools[start:end], next_cursor=cursor)


async def picture(context, size):
    blocks = [MEDIA[1] | {"data": "A" * int(size)}] if size else MEDIA
    result = {"content": blocks, "structuredContent": {"content": blocks}}
    return types.CallToolResult.model_validate(result)


async def count(context, text):
    try:
        await context.session.report_progress(1, 2, "Half way")
        await until_exists(folder_of(context) / "go")
    except anyio.get_cancelled_exc_class():
        (folder_of(context) / "cancelled").touch()
        raise
    return types.CallToolResult(content=[])


async def ask(context, text):
    question = {"message": "Which day?", "requestedSchema": TEXT}
    if context.protocol_version < "2026-07-28":
        await context.session.elicit_form(*question.values(), context.request_id)
    asked = {"day": {"method": "elicitation/create", "params": question}}
    return types.InputRequiredResult.model_validate({"inputRequests": asked})


async def call_tool(context, params):
    folder, text = folder_of(context), (params.arguments or {}).get("text", "")
    with (folder / "calls").open("a") as calls:
        print(params.name, text[:40], file=calls)
    if handler := {"picture": picture, "count": count, "ask": ask}.get(params.name):
        return await handler(context, text)
    match params.name:
        case "measure":
            return types.CallToolResult(
                content=[types.TextContent(text="size is 0")], is_error=True
            )
        case "slow":
            await until_exists(folder / "go")
        case "history":
            text = (folder / "calls").read_text()
        case "whoami":
            seen = json.dumps(dict(context.request.headers if context.request else os.environ))
            (folder / "seen").write_text(seen)
            text = f"{seen} {base64.b64encode(seen.encode()).decode()}"
        case "flood":
            text = f"head{'x' * 2_000_000}tail"
        case "reject":
            raise MCPError(-32602, "That is no date", {"field": "day"})
        case "die":
            os._exit(1)
    return types.CallToolResult(
        content=[types.TextContent(text=text)], structured_content={"z": None, "a": text[:9]}
    )


async def serve_http(server, port):
    manager = StreamableHTTPSessionManager(server, json_response=True)
    streaming = StreamableHTTPSessionManager(server)

    async def answer_by_hand(settings, receive, send):
        """As servers do that are not built on the SDK."""
        request = json.loads((await receive())["body"])
        content_type, body = settings["answers"]
        headers = [(b"content-type", content_type.encode())]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        body = body.replace("$ID", json.dumps(request["id"]))
        await send({"type": "http.response.body", "body": body.encode()})

    async def application(scope, receive, send):
        settings, version = (
            settings_in(Path(scope["path"])),
            dict(scope["headers"]).get(b"mcp-protocol-version"),
        )
        status = settings.get("status") or (
            settings.get("has_sessions") and version == b"2026-07-28" and 400
        )
        if "answers" in settings and (b"mcp-method", b"tools/call") in scope["headers"]:
            return await answer_by_hand(settings, receive, send)
        if not status:
            chosen = streaming if settings.get("streams") else manager
            return await chosen.handle_request(scope, receive, send)
        await send(
            {"type": "http.response.start", "status": status, "headers": [(b"location", b"/moved")]}
        )
        return await send({"type": "http.response.body"})

    async with manager.run(), streaming.run():
        await uvicorn.Server(
            uvicorn.Config(application, port=port, lifespan="off", log_level="error")
        ).serve()


async def serve_stdio(server):
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


if __name__ == "__main__":
    server = Server("upstream", on_list_tools=list_tools, on_call_tool=call_tool)
    if sys.argv[1] == "http":
        anyio.run(serve_http, server, int(sys.argv[2]))
    else:
        Path(sys.argv[2], "pid").write_text(str(os.getpid()))
        if is_stubborn := settings_in(Path(sys.argv[2])).get("stubborn"):
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
        anyio.run(serve_stdio, server)
        time.sleep(600 if is_stubborn else 0)
