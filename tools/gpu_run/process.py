"""Child processes that share a deadline and a log."""

import json
import os
import select
import shlex
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import IO, Any


class StepFailed(Exception):
    def __init__(self, reason: str, status: int | None = None, said: str = "") -> None:
        """`status` and `said` are those of a program that ended."""
        super().__init__(reason)
        self.status, self.said = status, said


def end(child: subprocess.Popen[str]) -> None:
    """Ends a child that leads a process group, and all that it started."""
    with suppress(ProcessLookupError, subprocess.TimeoutExpired):
        os.killpg(child.pid, signal.SIGTERM)
        child.wait(2)
    with suppress(ProcessLookupError):
        os.killpg(child.pid, signal.SIGKILL)
    child.wait()


@dataclass(frozen=True)
class Step:
    deadline: float  # On time.monotonic's clock.
    log: IO[str]
    environment: Mapping[str, str]  # For flopwatch's programs, so that they find their libraries.

    def seconds_left(self) -> float:
        return max(0.0, self.deadline - time.monotonic())

    @contextmanager
    def start(
        self, command: Sequence[object], environment: Mapping[str, str], **streams: Any
    ) -> Iterator[subprocess.Popen[str]]:
        """Starts a child, and on the way out ends it and all that it started."""
        words = [str(word) for word in command]
        streams = {"stdin": subprocess.DEVNULL, "stdout": self.log, "stderr": self.log, **streams}
        try:
            child = subprocess.Popen(
                words, env=os.environ | dict(environment), text=True, start_new_session=True, **streams
            )
        except OSError as error:
            raise StepFailed(f"cannot start {words[0]}: {error.strerror}") from None
        try:
            yield child
        finally:
            end(child)

    def run(self, command: Sequence[object], accept: Sequence[int] = (0,)) -> str:
        """Returns what the command printed. Raises if it ends with another status, or not by the deadline."""
        name = os.path.basename(str(command[0]))
        if not self.seconds_left():
            raise StepFailed(f"no time was left for {name}")
        began = time.monotonic()
        status = None
        with tempfile.TemporaryFile("w+", errors="replace") as output:
            with (
                self.start(command, self.environment, stdout=output, stderr=output) as child,
                suppress(subprocess.TimeoutExpired),
            ):
                status = child.wait(self.seconds_left())
            output.seek(0)
            said = output.read()
        # One write, since several commands may run at once.
        self.log.write(f"\n$ {shlex.join(map(str, command))}  # {time.monotonic() - began:.1f} s\n{said}")
        self.log.flush()
        if status is None:
            raise StepFailed(f"{name} ran out of time")
        if status not in accept:
            raise StepFailed(f"{name} ended with status {status}", status, said)
        return said

    def ask(self, worker: subprocess.Popen[str], job: Mapping[str, object]) -> Any:
        """Sends a line of JSON to a worker that was started with pipes, and reads one back."""
        assert worker.stdin and worker.stdout
        with suppress(BrokenPipeError):
            os.write(worker.stdin.fileno(), f"{json.dumps(job)}\n".encode())
        if not select.select([worker.stdout], [], [], self.seconds_left())[0]:
            raise StepFailed("the peer ran out of time")
        if answer := worker.stdout.readline():
            return json.loads(answer)
        raise StepFailed("the peer stopped with an error")
