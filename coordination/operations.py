from brains.core.actors import Right
from brains.core.operation import EVERYWHERE, NOT_MCP, Operation
from brains.core.schemas import Input, WriteInput
from coordination import schemas, services

ANNOUNCE = Operation(
    name="coordination.announce",
    summary="Tell other sessions your goal and the files you plan to change, and see overlaps.",
    input=schemas.AnnounceInput,
    output=schemas.AnnounceOutput,
    right=Right.CONTRIBUTE,
    surfaces=EVERYWHERE,
    handler=services.announce,
)

PEERS = Operation(
    name="coordination.peers",
    summary="List the other sessions at work now, those that overlap yours first.",
    input=schemas.PeersInput,
    output=schemas.PeersOutput,
    right=Right.READ,
    surfaces=EVERYWHERE,
    handler=services.list_peers,
    reads_only=True,
)

BOARD = Operation(
    name="coordination.board",
    summary="List every session at work now, with the paths where it meets any other.",
    input=Input,
    output=schemas.PeersOutput,
    right=Right.READ,
    surfaces=NOT_MCP,
    handler=services.show_board,
    reads_only=True,
)

SEND = Operation(
    name="coordination.send",
    summary="Send a short note to another session.",
    input=schemas.SendInput,
    output=schemas.SendOutput,
    right=Right.CONTRIBUTE,
    surfaces=EVERYWHERE,
    handler=services.send,
)

INBOX = Operation(
    name="coordination.inbox",
    summary="Read the notes that your task has not acknowledged.",
    input=schemas.InboxInput,
    output=schemas.InboxOutput,
    right=Right.READ,
    surfaces=EVERYWHERE,
    handler=services.show_inbox,
    reads_only=True,
)

ACK = Operation(
    name="coordination.ack",
    summary="Acknowledge a note, and those before it.",
    input=schemas.AckInput,
    output=schemas.AckOutput,
    right=Right.CONTRIBUTE,
    surfaces=EVERYWHERE,
    handler=services.acknowledge,
)

CLOSE = Operation(
    name="coordination.close",
    summary="Withdraw your goal and files, once that work is done.",
    input=WriteInput,
    output=schemas.CloseOutput,
    right=Right.CONTRIBUTE,
    surfaces=EVERYWHERE,
    handler=services.close,
)

ALL = (ANNOUNCE, PEERS, BOARD, SEND, INBOX, ACK, CLOSE)
