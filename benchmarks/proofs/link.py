"""A network link to a Redis socket that can be cut."""

import select
import socket
import threading
from contextlib import suppress
from pathlib import Path


class Link:
    """While it is cut, bytes vanish in both directions. Mending it resets the connections that lost any."""

    def __init__(self, target: Path) -> None:
        self._target, self.cut = target, False
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"redis://127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                threading.Thread(target=self._relay, args=self._listener.accept()[:1], daemon=True).start()

    def _relay(self, near: socket.socket) -> None:
        with suppress(OSError), near, socket.socket(socket.AF_UNIX) as far:
            near.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            far.connect(str(self._target))
            damaged = False
            while self.cut or not damaged:
                for source in select.select([near, far], [], [], 0.1)[0]:
                    if not (data := source.recv(1 << 16)):
                        return
                    damaged = damaged or self.cut
                    if not damaged:
                        (far if source is near else near).sendall(data)
