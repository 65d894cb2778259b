import subprocess
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from tensoryard._transport import _wire


@pytest.fixture
def old_server():
    """Refuses a session as the daemons that speak only protocol version 1 do."""

    def refuse(request, context):
        wanted = _wire.message("OpenSessionRequest").FromString(request).min_version
        context.abort(
            grpc.StatusCode.FAILED_PRECONDITION,
            f"the client needs protocol version {wanted} or later, and this server has 1",
        )

    methods = {"OpenSession": grpc.unary_unary_rpc_method_handler(refuse)}
    handler = grpc.method_handlers_generic_handler(_wire.SERVICE, methods)
    server = grpc.server(ThreadPoolExecutor(1), [handler])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    yield f"127.0.0.1:{port}"
    server.stop(None).wait()


def test_a_server_that_is_too_old_is_named_as_such(old_server):
    result = subprocess.run(
        ["tensoryard", "--server", old_server, "ls"], capture_output=True, text=True, check=False
    )
    assert result.returncode == 1
    assert f"the server at {old_server} is too old for this client" in result.stderr
    assert "version 2 or later, and this server has 1" in result.stderr
