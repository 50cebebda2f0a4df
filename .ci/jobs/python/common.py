"""What the Python jobs share. SERVER_PORT names the server's port on loopback."""

import os
import time
from collections.abc import Callable

HOST = "127.0.0.1"
PORT = int(os.environ["SERVER_PORT"])
URL = f"redis://{HOST}:{PORT}"
PATIENCE_SECONDS = 60


def expect(actual: object, expected: object) -> None:
    if actual != expected:
        raise AssertionError(f"got {actual!r} instead of {expected!r}")


def wait_until(what: str, condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting until {what}")
        time.sleep(0.01)
