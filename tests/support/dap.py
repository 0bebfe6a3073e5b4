"""An editor: a client of the Debug Adapter Protocol, on debugpy's own implementation of the wire."""

import contextlib
import queue
import socket
from pathlib import Path

from debugpy.common import messaging

PATIENCE = 90


class Editor:
    def __init__(self, port, file=None, *lines):
        """Attaches as VS Code does, with a breakpoint on each line that has one of these texts."""
        self._events = queue.SimpleQueue()
        self._socket = socket.create_connection(("127.0.0.1", port))
        self._channel = messaging.JsonMessageChannel(messaging.JsonIOStream.from_socket(self._socket), self)
        self._channel.start()
        self.ask("initialize", adapterID="debugpy", pathFormat="path", linesStartAt1=True)
        settings = {"connect": {"host": "127.0.0.1", "port": port}, "justMyCode": True, "restart": True}
        attached = self._channel.send_request("attach", settings)
        self.await_event("initialized")
        if file:
            self.break_at(file, *lines)
        self.ask("configurationDone")
        attached.wait_for_response()

    def event(self, event):
        self._events.put(event)

    def ask(self, command, **arguments):
        return self._channel.request(command, arguments)

    def break_at(self, file, *texts):
        lines = enumerate(Path(file).read_text().splitlines(), 1)
        points = [{"line": number} for number, line in lines if any(text in line for text in texts)]
        reply = self.ask("setBreakpoints", source={"path": str(Path(file).absolute())}, breakpoints=points)
        assert [each["verified"] for each in reply["breakpoints"]] == [True] * len(texts)

    def await_event(self, name):
        while (event := self._events.get(timeout=PATIENCE)).event != name:
            pass
        return event.body

    def await_stop(self):
        """Gives the name of the function."""
        self._thread = self.await_event("stopped")["threadId"]
        self._frame = self.ask("stackTrace", threadId=self._thread)["stackFrames"][0]
        return self._frame["name"]

    def evaluate(self, expression):
        return self.ask("evaluate", expression=expression, frameId=self._frame["id"])["result"]

    def go(self, command="continue"):
        self.ask(command, threadId=self._thread)

    def die(self):
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._channel.wait()
        self._socket.close()
