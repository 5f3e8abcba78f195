"""The test cases that loop over backends. Each runs in a process of its own, so a device fault fails only one."""

import os
import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from gpu_run.process import Step, StepFailed

USES_BACKENDS = re.compile(r'\b(gpu_|hardware_)?backends\(\)|"support/run_op.hpp"')
HEADING = re.compile(r'^(?:TEMPLATE_)?TEST_CASE\(\s*((?:"(?:[^"\\]|\\.)*"\s*)+)(?:,\s*"([^"]*)")?', re.MULTILINE)
MOST_PROCESSES = 12  # Each holds a context of about half a gigabyte on the device.
ALL_SKIPPED = 4  # Catch2 3's exit status. Catch2 2 exits with the number of failures.
NO_ASSERTION = "assertions: - none -"


@dataclass(frozen=True)
class TestCase:
    file: str  # Relative to tests/.
    name: str
    tags: str

    def filter(self) -> str:
        """Returns what selects it on Catch2's command line. The star takes in each type of a template."""
        return re.sub(r"([\\,\[\]*~])", r"\\\1", self.name) + "*"


def backend_test_cases(tests: Path) -> list[TestCase]:
    cases = []
    for file in sorted(tests.rglob("*_test.cpp")):
        source = file.read_text()
        if not USES_BACKENDS.search(source):
            continue
        for literals, tags in HEADING.findall(source):
            name = "".join(re.findall(r'"((?:[^"\\]|\\.)*)"', literals))
            if "[." not in tags:  # Hidden ones need mpirun.
                cases.append(TestCase(file.relative_to(tests).as_posix(), re.sub(r"\\(.)", r"\1", name), tags))
    return cases


def run_all(step: Step, commands: Mapping[str, Sequence[object]]) -> dict[str, str]:
    """Runs several commands at a time, and returns the outcome of each by its name."""

    def outcome(command: Sequence[object]) -> str:
        try:
            said = step.run(command)
        except StepFailed as error:
            return "skipped" if error.status == ALL_SKIPPED and NO_ASSERTION in error.said else str(error)
        if re.search("No test cases matched|No tests ran", said):  # Catch2 2 calls that a success.
            return "no test case has that name"
        return "skipped" if NO_ASSERTION in said else "passed"

    with ThreadPoolExecutor(min(MOST_PROCESSES, len(os.sched_getaffinity(0)))) as pool:
        return dict(zip(commands, pool.map(outcome, commands.values()), strict=True))
