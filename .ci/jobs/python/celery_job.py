"""A Celery worker, with the server as its broker and its result store."""

from celery import Celery, chord
from celery.contrib.testing.worker import start_worker
from common import PATIENCE_SECONDS, URL, expect

app = Celery("job", broker=f"{URL}/0", backend=f"{URL}/1")


@app.task
def divide(dividend: int, divisor: int) -> int:
    return dividend // divisor


@app.task
def total(numbers: list[int]) -> int:
    return sum(numbers)


def main() -> None:
    with start_worker(app, perform_ping_check=False, loglevel="CRITICAL"):
        expect(divide.delay(84, 2).get(PATIENCE_SECONDS), 42)
        expect(divide.apply_async((9, 3), countdown=0.2, priority=5).get(PATIENCE_SECONDS), 3)
        halves = chord(divide.s(number, 2) for number in range(0, 40, 2))(total.s())
        expect(halves.get(PATIENCE_SECONDS), 190)
        failure = divide.delay(1, 0).get(PATIENCE_SECONDS, propagate=False)
        expect(type(failure), ZeroDivisionError)


if __name__ == "__main__":
    main()
