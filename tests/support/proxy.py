"""A loopback proxy in front of a test's own mongod, which holds chosen requests back."""

import socket
import threading
from contextlib import suppress
from urllib.parse import urlsplit


def _message(connection):
    """One message of MongoDB's protocol, which starts with its length."""
    start = connection.recv(4, socket.MSG_WAITALL)
    if len(start) < 4:
        raise ConnectionError
    return start + connection.recv(int.from_bytes(start, "little") - 4, socket.MSG_WAITALL)


class Proxy:
    """Holds back the first `most` requests for which `chosen(message)` is true."""

    def __init__(self, url, chosen, most=1):
        parts = urlsplit(url)
        self._server = (parts.hostname, parts.port)
        self._chosen, self._most = chosen, most
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._connections = []
        self.held = []
        self.holding = threading.Event()
        self.url = f"mongodb://127.0.0.1:{self._listener.getsockname()[1]}{parts.path}?directConnection=true"

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        for connection in (self._listener, *self._connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
            connection.close()

    def _accept(self):
        with suppress(OSError):
            while client := self._listener.accept()[0]:
                server = socket.create_connection(self._server)
                self._connections += [client, server]
                for work in (self._requests, self._answers):
                    threading.Thread(target=work, args=(client, server), daemon=True).start()

    def _requests(self, client, server):
        with suppress(OSError):
            while message := _message(client):
                if len(self.held) < self._most and self._chosen(message):
                    self.held.append(message)
                    self.holding.set()
                else:
                    server.sendall(message)

    def _answers(self, client, server):
        with suppress(OSError):
            while data := server.recv(1 << 16):
                client.sendall(data)

    def deliver(self):
        """Let the held requests arrive, and return when the server has answered them."""
        assert self.held
        with socket.create_connection(self._server) as server:
            for message in self.held:
                server.sendall(message)
                _message(server)


def writing_to(collection):
    """Chooses the commands that write to it."""
    name = len(collection.encode() + b"\0").to_bytes(4, "little") + collection.encode() + b"\0"
    return lambda message: any(
        b"\2%s\0%s" % (verb, name) in message for verb in (b"insert", b"update", b"delete")
    )
