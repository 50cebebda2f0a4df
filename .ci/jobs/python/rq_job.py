"""An RQ worker: results, a dependency, and a job that fails after a retry."""

import subprocess

from common import URL, expect, wait_until
from redis import Redis
from rq import Queue, Retry, Worker
from rq.job import JobStatus


def main() -> None:
    queue = Queue(connection=Redis.from_url(URL))
    first = queue.enqueue("math.factorial", 10)
    second = queue.enqueue("math.gcd", 12, 18, depends_on=first)
    expect([len(queue), second.get_status()], [1, JobStatus.DEFERRED])

    worker = subprocess.Popen(["rq", "worker", "--url", URL, "--name", "solo"])
    try:
        wait_until("both jobs finish", lambda: second.is_finished)
        expect([first.return_value(), second.return_value()], [3628800, 6])
        expect([each.name for each in Worker.all(queue=queue)], ["solo"])

        failing = queue.enqueue("math.sqrt", -1, retry=Retry(max=1))
        wait_until("the job fails", lambda: failing.is_failed)
        expect([queue.failed_job_registry.get_job_ids(), len(queue)], [[failing.id], 0])
        expect("ValueError" in (failing.results()[0].exc_string or ""), True)
    finally:
        worker.kill()
        worker.wait()


if __name__ == "__main__":
    main()
