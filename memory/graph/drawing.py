"""Lay out a node's neighbourhood for the portal's picture.

What points at the centre stands to its left, and what it points at to its right. Each outermost
node has a row to itself, so no two labels overlap.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from memory.graph.schemas import EdgeKind, GraphOutput, NodeKind, NodeOutput

_ROW, _COLUMN, _MARGIN = 30, 320, 24
_BOX_WIDTH = 230
_LABEL_CHARACTERS = 30


@dataclass
class Box:
    node: NodeOutput
    column: int = 0
    x: int = 0
    y: int = 0

    @property
    def is_superseded(self) -> bool:
        return self.node.kind is NodeKind.CLAIM and (self.node.detail or "").endswith("superseded")

    @property
    def label(self) -> str:
        label = " ".join(self.node.label.split())
        if len(label) <= _LABEL_CHARACTERS:
            return label
        if self.node.kind is NodeKind.FILE:
            return f"…{label[1 - _LABEL_CHARACTERS :]}"
        return f"{label[: _LABEL_CHARACTERS - 1]}…"


class Line(NamedTuple):
    kind: EdgeKind
    curve: str
    x: int  # Of its caption, which only the edge that placed a node has.
    y: int
    anchor: str


class Drawing(NamedTuple):
    boxes: list[Box]
    lines: list[Line]
    width: int
    height: int
    box_width: int = _BOX_WIDTH


def draw(graph: GraphOutput) -> Drawing:
    boxes = {node.id: Box(node) for node in graph.nodes}
    centre = graph.nodes[0].id
    children: dict[tuple[str, int], list[str]] = defaultdict(list)
    placed_by = {centre: -1}
    # Edges come in the order of the walk, so each finds one of its ends already placed.
    for number, edge in enumerate(graph.edges):
        for near, far, side in ((edge.start, edge.end, 1), (edge.end, edge.start, -1)):
            if near in placed_by and far not in placed_by:
                side = side if near == centre else (1 if boxes[near].column > 0 else -1)
                boxes[far].column, placed_by[far] = boxes[near].column + side, number
                children[near, side].append(far)

    def rows(node: str, side: int) -> int:
        return sum(rows(child, side) for child in children[node, side]) or 1

    def place(node: str, side: int, top: int) -> None:
        for child in sorted(children[node, side], key=lambda c: graph.edges[placed_by[c]].kind):
            height = rows(child, side) * _ROW
            boxes[child].y = top + height // 2
            place(child, side, top)
            top += height

    height = max(rows(centre, 1), rows(centre, -1), 8) * _ROW + 2 * _MARGIN
    boxes[centre].y = height // 2
    for side in (-1, 1):
        place(centre, side, (height - rows(centre, side) * _ROW) // 2)
    leftmost = min(box.column for box in boxes.values())
    for box in boxes.values():
        box.x = _MARGIN + (box.column - leftmost) * _COLUMN
    rightmost = max(leftmost + 2, *(box.column for box in boxes.values()))
    placing = set(placed_by.values())
    lines = [
        _line(boxes[edge.start], edge.kind, boxes[edge.end], has_caption=number in placing)
        for number, edge in enumerate(graph.edges)
    ]
    width = (rightmost - leftmost) * _COLUMN + _BOX_WIDTH + 2 * _MARGIN
    return Drawing(list(boxes.values()), lines, width, height)


def _line(start: Box, kind: EdgeKind, end: Box, *, has_caption: bool) -> Line:
    from_x = start.x + _BOX_WIDTH * (start.x <= end.x)
    to_x = end.x + _BOX_WIDTH * (end.x <= start.x)
    bend = (from_x + to_x) // 2 + 40 * (start.x == end.x)
    curve = f"M{from_x} {start.y}C{bend} {start.y} {bend} {end.y} {to_x} {end.y}"
    outer = max(start, end, key=lambda box: abs(box.column))
    x, anchor = (outer.x - 8, "end") if outer.column > 0 else (outer.x + _BOX_WIDTH + 8, "start")
    return Line(kind, curve, x, outer.y - 4, anchor if has_caption else "")
