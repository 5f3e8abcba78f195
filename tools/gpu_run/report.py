"""The report of a run, which is written as each step ends, and from which a later run resumes."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from gpu_run.devices import Gpu
from gpu_run.steps import LIMITS, Findings


class Report:
    def __init__(self, folder: Path, gpu: Gpu, resume: bool) -> None:
        """Raises ValueError if the report to resume is unreadable, or of another GPU."""
        self.file = folder / "gpu_check.json"
        self.gpu = gpu
        self.steps: dict[str, dict[str, Any]] = {}
        if resume and self.file.exists():
            try:
                earlier = json.loads(self.file.read_text())
                device, self.steps = earlier["device"], {step["name"]: step for step in earlier["steps"]}
            except (ValueError, KeyError, TypeError):
                raise ValueError(f"{self.file} is no report of this script; leave out --resume") from None
            if device != gpu.name:
                raise ValueError(f"{self.file} is of {device}, and this is {gpu.name}; give another --out")

    def has_passed(self, name: str) -> bool:
        return name in self.steps and self.steps[name]["status"] == "passed"

    def add(self, name: str, seconds: float, found: Findings) -> None:
        status = "failed" if found.faults else "passed"
        self.steps[name] = {"name": name, "status": status, "seconds": seconds} | asdict(found)
        steps = [self.steps[known] for known in LIMITS if known in self.steps]
        whole = {"backend": self.gpu.backend, "device": self.gpu.name, "steps": steps}
        for file, text in ((self.file, json.dumps(whole)), (self.file.with_suffix(".txt"), self.text())):
            partial = file.with_suffix(".partial")
            partial.write_text(text + "\n")
            partial.replace(file)

    def step_text(self, name: str) -> str:
        step = self.steps[name]
        lines = [*step.get("lines", []), *(f"FAILED {fault}" for fault in step.get("faults", []))]
        return "\n    ".join([f"{name:<11}{step['status']:<8}{step['seconds']:4.0f} s", *lines])

    def text(self) -> str:
        steps = [self.step_text(name) for name in LIMITS if name in self.steps]
        return "\n".join([f"{self.gpu.name} ({self.gpu.backend})", *steps])
