"""What each kind of token may do with each RPC, each command and each kind of change.

The lists come from the protocol's descriptor, so a new one fails here until it has a case.
"""

import contextlib

import grpc
import numpy as np
import pytest
from operated import OperatedDaemon

import tensoryard as ty
from raw_client import (
    SERVICE,
    Code,
    RawClient,
    declare,
    fails,
    inline,
    op,
    type_of,
    write,
)
from tensoryard._transport import _wire
from tensoryard._transport._channel import Access, Channel
from tensoryard._transport._window import through_window

TOKENS = "ann full\nann viewer read-only\nbob stranger\n"
ROWS = np.eye(2)
COMMANDS = [field.name for field in _wire.message("Command").DESCRIPTOR.fields]
CHANGES = [kind.name for kind in _wire.message("ChangeRule").DESCRIPTOR.enum_types[0].values]


class RefusedError(Exception):
    pass


class Client(RawClient):
    """Its cases read the names that start with `prefix`, and change the one that is `target`."""

    def __init__(self, address, token, prefix):
        super().__init__(address, token)
        self.address, self.token, self.prefix = address, token, prefix
        self.matrix, self.vector = {"name": f"{prefix}matrix"}, {"name": f"{prefix}vector"}
        self.target = {"name": f"{prefix}target", "type": type_of(ROWS)}

    def ask(self, *commands):
        """Also checks that no command before the last has failed."""
        stream = self.open()
        for reply in (stream.ask(write(1, ROWS), *commands), stream.ask({"sync": {}})):
            if reply.error.code == Code.PERMISSION_DENIED.value[0]:
                raise RefusedError(reply.error.message)
            assert not reply.HasField("error"), reply

    def hold(self):
        session = self.open().session
        self._options["timeout"] = 0.1
        with fails(Code.DEADLINE_EXCEEDED, ""):
            self.HoldSession(session=session)
        self._options["timeout"] = 60

    def to_handle(self):
        stream = self.open()
        stream.ask(declare(1, ROWS.shape, ROWS.dtype), {"sync": {}})
        return {"session": stream.point, "handle": 1}

    def in_window(self, method, move, **fields):
        with contextlib.closing(Channel(self.address, Access(self.token))) as channel:
            assert through_window(channel, method, move, **fields)

    def upload(self, target):
        self.Upload([{"target": target, "data": ROWS.tobytes()}])

    def upload_shared(self, target):
        self.in_window("UploadShared", lambda window: window.send([ROWS]), target=target)

    def pull(self, target):
        self.Pull(target=target, peer=self.address, source=self.matrix)


# For each RPC that runs an op, its request without the options.
OPS = {
    "Call": lambda c: {"program": f"{c.prefix}program", "operands": [c.matrix]},
    "Dot": lambda c: {"x": c.vector, "y": inline([1.0, 2.0])},
    "Gemv": lambda c: {"a": c.matrix, "x": c.vector},
    "Svd": lambda c: {"a": c.matrix},
    "Concat": lambda c: {"parts": [c.matrix, c.matrix]},
    "Convert": lambda c: {"x": c.matrix, "dtype": "DTYPE_INT8"},
    "Compress": lambda c: {"x": c.matrix},
    "Decompress": lambda c: {"blob": {"name": f"{c.prefix}blob"}},
}


def running(method, stores):
    def run(c):
        options = {"store_as": c.target["name"]} if stores else {}
        list(getattr(c, method)(**OPS[method](c), options=options))

    return run


# Uses that change no name.
READING = {
    **{method: running(method, stores=False) for method in OPS},
    "OpenSession": lambda c: c.open(),
    "CloseSession": lambda c: c.CloseSession(session=c.open().session),
    "HoldSession": lambda c: c.hold(),
    "CancelWork": lambda c: c.CancelWork(session=c.open().session),
    "Upload": lambda c: c.upload(c.to_handle()),
    "UploadShared": lambda c: c.upload_shared(c.to_handle()),
    "Pull": lambda c: c.pull(c.to_handle()),
    "Download": lambda c: list(c.Download(**c.matrix)),
    "DownloadShared": lambda c: c.in_window(
        "DownloadShared", lambda window: window.receive(len), source=c.matrix
    ),
    "ListTensors": lambda c: c.ListTensors(prefix=c.prefix).tensors[0],
    "AwaitTensors": lambda c: c.AwaitTensors(names=[c.matrix]),
    "Snapshot": lambda c: list(c.Snapshot([{}])),
    "ListOps": lambda c: c.ListOps(),
    "GetServerInfo": lambda c: c.GetServerInfo(),
    "GetStats": lambda c: c.GetStats(),
    "Run op": lambda c: c.ask(op("negative", [1], [2]), {"sync": {}}),
    "Run program": lambda c: c.ask(
        {
            "program": {
                "name": f"{c.prefix}program",
                "operands": [1],
                "results": [2],
                "describe": True,
            }
        }
    ),
    "Run release": lambda c: c.ask({"release": {"handles": [1]}}, {"sync": {}}),
    "Run write": lambda c: c.ask(write(2, ROWS), {"sync": {}}),
    "Run declare_upload": lambda c: c.ask(declare(2, [3]), {"sync": {}}),
    "Run read": lambda c: c.ask({"read": {"handle": 1}}),
    "Run infer": lambda c: c.ask({"infer": {"name": "negative", "operands": [type_of(ROWS)]}}),
    "Run load": lambda c: c.ask({"load": {**c.matrix, "handle": 2}}),
    "Run load_group": lambda c: c.ask({"load_group": {"names": [c.matrix], "handles": [2]}}),
    "Run load_all": lambda c: c.ask({"load_all": {"prefix": c.prefix, "handles": range(2, 30)}}),
    "Run sync": lambda c: c.ask({"sync": {}}),
    "Run configure": lambda c: c.ask({"configure": {"check_finite": True}}, {"sync": {}}),
    "Run stop_profile": lambda c: c.ask(
        {"configure": {"start_profile": True}}, {"stop_profile": {}}
    ),
}


def updating(kind):
    def run(c):
        rule = {"kind": kind}
        if kind in ("KIND_ASSIGN", "KIND_REMOVE_ROWS"):
            rule["index"] = {"ranges": [{"start": 0}]}
        if kind == "KIND_RENAME":
            rule["new_name"] = "moved"
        change = {
            "name": c.target["name"],
            "handle": 2 if kind == "KIND_ASSIGN" else 1,
            "rule": rule,
        }
        c.ask(write(2, 5.0), {"update": {"changes": [change]}})

    return run


CHANGING = {
    **{method: running(method, stores=True) for method in OPS},
    "Upload": lambda c: c.upload(c.target),
    "UploadShared": lambda c: c.upload_shared(c.target),
    "Pull": lambda c: c.pull(c.target),
    "DeleteTensor": lambda c: c.DeleteTensor(name=c.target["name"]),
    "Run store": lambda c: c.ask({"store": {"name": c.target["name"], "handle": 1}}),
    **{f"Run update {kind}": updating(kind) for kind in CHANGES},
}


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rights")
    at = f"unix:{folder}/socket"
    flags = [f"--peer={at}", "--share=ann:open/"]
    with OperatedDaemon(folder, *flags, tokens=TOKENS + "ann revoked\n", at=at) as daemon:
        daemon.reload(tokens=TOKENS)
        with daemon.connect("full") as session:
            matrix = session.put(ROWS)
            session.store(
                {"open/matrix": matrix, "open/vector": ROWS[0], "open/blob": ty.compress(matrix)}
            )
            session.store("open/program", ty.compile(lambda x: x + 1).trace(matrix))
        yield daemon


@pytest.fixture
def versions(guarded):
    """Gives a function that says what names both tenants have."""
    with guarded.connect("full") as ann, guarded.connect("stranger") as bob:
        ann.store("open/target", ROWS)
        yield lambda: [(name, name.version) for name in [*ann.list(), *bob.list()]]


def client_of(daemon, token):
    """Another tenant's token is used on the shared names."""
    prefix = "ann:open/" if token == "stranger" else "open/"
    return contextlib.closing(Client(daemon.unix, token, prefix))


def test_every_rpc_and_command_has_a_case():
    cases = [name.split() for name in [*READING, *CHANGING]]
    assert {words[0] for words in cases} == set(SERVICE.methods_by_name)
    assert {words[1] for words in cases if words[0] == "Run"} == set(COMMANDS)


@pytest.mark.parametrize("token", [None, "unknown", "ful", "full2", "ann", "revoked", "read-only"])
def test_every_rpc_refuses_a_missing_wrong_or_revoked_token(guarded, token):
    with client_of(guarded, token) as client:
        for method in SERVICE.methods:
            with fails(Code.UNAUTHENTICATED, "token"):
                call = getattr(client, method.name)
                list(call([{}]) if method.client_streaming else call())


@pytest.mark.parametrize("case", READING)
def test_every_valid_token_may_read_and_that_changes_nothing(guarded, versions, case):
    before = versions()
    for token in ("full", "viewer", "stranger"):
        with client_of(guarded, token) as client:
            READING[case](client)
    assert versions() == before


@pytest.mark.parametrize("case", CHANGING)
def test_only_the_owners_full_token_may_change_a_name(guarded, versions, case):
    before = versions()
    for token, words in (("viewer", "the token is read-only"), ("stranger", "shared for reading")):
        refusals = (RefusedError, ty.PermissionDeniedError, grpc.RpcError)
        with client_of(guarded, token) as client, pytest.raises(refusals, match=words) as caught:
            CHANGING[case](client)
        if isinstance(caught.value, grpc.RpcError):
            assert caught.value.code() == Code.PERMISSION_DENIED
        assert versions() == before
    with client_of(guarded, "full") as client:
        CHANGING[case](client)
    assert versions() != before


def test_a_read_only_token_cannot_change_names_through_a_full_tokens_session(guarded, versions):
    before = versions()
    with client_of(guarded, "full") as owner, client_of(guarded, "viewer") as viewer:
        session = owner.OpenSession().session
        commands = [write(1, ROWS), {"store": {"name": "open/target", "handle": 1}}]
        responses = viewer.Run([{"session": session, "commands": commands}])
        (reply,) = [reply for response in responses for reply in response.replies]
        owner.CloseSession(session=session)
    assert reply.error.code == Code.PERMISSION_DENIED.value[0]
    assert versions() == before
