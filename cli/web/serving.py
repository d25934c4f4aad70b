"""The socket, the names that it answers to, and the HTTP server on it."""

import errno
import logging
import re
import socket
from collections.abc import Sequence
from ipaddress import ip_address
from threading import Thread
from wsgiref.types import WSGIApplication

import waitress

from ...shared.errors import OperationError, UsageError

_HOST_HEADER = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+?)\.?)(?::[0-9]+)?")
_LARGEST_BODY_BYTES = 1024


def _name_in(header: str) -> str | None:
    found = _HOST_HEADER.fullmatch(header.lower())
    return found and (found[1] or found[2])


def _listen(host: str, port: int) -> socket.socket:
    try:
        # IPv4 first, for a name that has both.
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        return socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        if getattr(error, "errno", None) in (errno.EADDRINUSE, errno.EACCES):
            raise OperationError(
                f"Port {port} of {host} is taken or not allowed. Name another with --port, or 0 for any."
            ) from None
        raise UsageError(
            f"Can't listen on `{host}`: it is no address of this machine. "
            "Give --host one, such as 127.0.0.1, or 0.0.0.0 for all."
        ) from None


class HostNames:
    """Another site could point its own name at the server, and read the log through a visitor's browser."""

    def __init__(self, host: str, bound: str, further: Sequence[str]) -> None:
        for name in further:
            if not _name_in(name):
                raise UsageError(
                    f"--allow-host takes one host name, such as ledger.example.com, not `{name}`."
                )
        self.everywhere = ip_address(bound).is_unspecified
        self._names = {host.lower(), bound, "localhost", "127.0.0.1", "::1", *map(_name_in, further)}
        if self.everywhere:
            self._names.add(socket.gethostname().lower())

    def admit(self, header: str) -> bool:
        if (name := _name_in(header)) is None:
            return False
        is_address = ":" in name or re.fullmatch(r"[0-9]+(\.[0-9]+){3}", name)
        return name in self._names or (self.everywhere and bool(is_address))


class Listener:
    def __init__(self, host: str, port: int, further_names: Sequence[str]) -> None:
        self._socket = _listen(host, port)
        bound, port = self._socket.getsockname()[:2]
        self.is_private = ip_address(bound).is_loopback
        self.names = HostNames(host, bound, further_names)
        shown = "localhost" if self.names.everywhere else f"[{host}]" if ":" in host else host
        self.url = f"http://{shown}:{port}/"

    def serve(self, app: WSGIApplication) -> None:
        # It would warn of every request that has to wait for a thread.
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        options = {"sockets": [self._socket], "threads": 8, "max_request_body_size": _LARGEST_BODY_BYTES}
        # Its loop swallows the exception that a signal raises, so that has to find another thread.
        loop = Thread(target=waitress.serve, args=[app], kwargs=options, daemon=True)
        loop.start()
        loop.join()
