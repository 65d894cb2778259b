"""How a chunk travels: as a reference, whose receiver copies the tensor out of its daemon."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

from tensoryard._arrays._array import Array
from tensoryard._dtypes import HostArray, TensorType
from tensoryard._errors import BrokenConnectionError, NotFoundError, UnlistedPeerError
from tensoryard._sessions._connecting import connect
from tensoryard._sessions._session import Session


class Reference(NamedTuple):
    """Of no use without a token of its tenant, and only while its array lives."""

    address: str
    session: str
    handle: int
    type: TensorType

    @classmethod
    def to(cls, ready: Array) -> "Reference":
        """Needs no call, so it also works once the daemon is lost."""
        session = ready._session
        return cls(session.address, session._connection.id, ready._value.handle, ready._full_type())

    def download(self, options: dict[str, Any]) -> HostArray:
        """`options` are for connect."""
        with (
            self._as_lost(),
            connect(self.address, **{**options, "reconnect_timeout": 0}) as session,
        ):
            return session._connection.transfers.download(self._request(), self.type)

    def copy_to(self, session: Session, options: dict[str, Any]) -> Array:
        """From daemon to daemon where the operator allows it, and else through this process."""
        unlisted = session._connection.unlisted_peers
        if self.address not in unlisted:
            pull = functools.partial(session._connection.pull, self.address, self._request())
            try:
                with self._as_lost():
                    return session._declare(self.type, session._device_name(None), pull)
            except UnlistedPeerError:
                unlisted.add(self.address)
        return session.put(self.download(options))

    def _request(self) -> dict[str, Any]:
        return {"session": {"id": self.session}, "handle": self.handle}

    @contextlib.contextmanager
    def _as_lost(self) -> Iterator[None]:
        """Dask answers a ConnectionError by finding the chunk elsewhere, or computing it again."""
        try:
            yield
        except NotFoundError as error:
            raise BrokenConnectionError(f"{self.address} has lost a chunk: {error}") from None
