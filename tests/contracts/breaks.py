"""What a change of each contract would break for a client, as lines to print."""

from tests.contracts.schemas import Comparison


def in_openapi(old, new):
    takes, gives = Comparison(old, new, is_input=True), Comparison(old, new, is_input=False)
    for path, methods in old["paths"].items():
        for method in sorted(methods.keys() - {"parameters"}):
            place = f"{method.upper()} {path}"
            if method not in new["paths"].get(path, {}):
                yield f"{place}: removed"
                continue
            was, now = methods[method], new["paths"][path][method]
            if was["operationId"] != now["operationId"]:
                yield f"{place}: its operationId changed"
            if now.get("security", new["security"]) not in (
                [],
                was.get("security", old["security"]),
            ):
                yield f"{place}: needs another credential"
            parameters = _parameters(methods, was), _parameters(new["paths"][path], now)
            yield from takes.breaks(*parameters, f"{place} parameters")
            bodies = _body(was.get("requestBody")), _body(now.get("requestBody"))
            yield from takes.breaks(*bodies, f"{place} input")
            for status, response in was["responses"].items():
                bodies = _body(response), _body(now["responses"].get(status))
                yield from gives.breaks(*bodies, f"{place} {status}")


def _parameters(item, operation):
    every = [*item.get("parameters", ()), *operation.get("parameters", ())]
    named = {f"{each['in']}.{each['name']}": each for each in every}
    return {
        "properties": {name: each["schema"] for name, each in named.items()},
        "required": [name for name, each in named.items() if each["required"]],
    }


def _body(message):
    return message["content"]["application/json"]["schema"] if message else {}


def in_mcp_tools(old, new):
    tools = {tool["name"]: tool for tool in new["tools"]}
    for was in old["tools"]:
        if not (now := tools.get(name := was["name"])):
            yield f"{name}: removed"
            continue
        for side in ("input", "output"):
            schemas = was[f"{side}Schema"], now.get(f"{side}Schema", {})
            comparison = Comparison(*schemas, is_input=side == "input")
            yield from comparison.breaks(*schemas, f"{name} {side}")
        # Hosts run such a tool without asking.
        if was["annotations"]["readOnlyHint"] and not now["annotations"]["readOnlyHint"]:
            yield f"{name}: no longer only reads"


def in_commands(old, new):
    for command, arguments in old.items():
        if command not in new:
            yield f"{command}: removed"
            continue
        for name, now in new[command].items():
            if now["required"] and not arguments.get(name, {}).get("required"):
                yield f"{command} {name}: now required"
        for name, was in arguments.items():
            if not (now := new[command].get(name)):
                yield f"{command} {name}: removed"
            elif not set(_COUNTS[was["values"]]) <= set(_COUNTS[now["values"]]):
                yield f"{command} {name}: takes another number of values"
            elif "choices" in now and not set(was.get("choices", [...])) <= set(now["choices"]):
                yield f"{command} {name}: has fewer choices"


_COUNTS = {
    "0": [0],
    "1": [1],
    "2": [2],
    "?": [0, 1],
    "+": [1, 2, 3],
    "*": [0, 1, 2, 3],
    "...": [0, 1, 2, 3],
}
