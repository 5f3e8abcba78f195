"""Builds the command and the tests for one architecture, and packs them for a machine that has no compiler."""

import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from gpu_run.test_cases import TestCase, backend_test_cases

REPOSITORY = Path(__file__).resolve().parents[2]
PACKED = REPOSITORY / "build" / "packed"
# The libraries that the other machine has: the C library's, and the vendors'.
LEFT_OUT = re.compile(r"lib(c|m|dl|rt|pthread)\.so|lib(cu|nv|nccl|amd|hip|hsa|roc|MIOpen|drm)")


class BuildFailed(Exception):
    pass


@dataclass(frozen=True)
class Programs:
    command: Path
    tests: Path
    standalone: list[Path]  # Examples and tests that are programs of their own.
    test_cases: list[TestCase]
    library_folders: list[Path]

    def environment(self, backend: str) -> dict[str, str]:
        folders = [*map(str, self.library_folders), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
        return {"FLOPWATCH_TEST_BACKEND": backend, "LD_LIBRARY_PATH": os.pathsep.join(folders)}


def wheel_library_folders() -> list[Path]:
    """Returns the folders of the CUDA libraries that came with PyTorch, so that both sides run the same ones."""
    wheels = importlib.util.find_spec("nvidia")
    roots = wheels.submodule_search_locations if wheels else None
    return [folder for root in roots or [] for folder in sorted(Path(root).glob("*/lib"))]


def programs_in(folder: Path, backend: str, test_cases: list[TestCase], libraries: list[Path]) -> Programs:
    own = re.compile(rf"(example|standalone)_(.*_)?{backend}(_.*)?")
    command = "flopwatch_on_emulator" if backend == "emulator" else "flopwatch"
    standalone = [program for program in sorted(folder.iterdir()) if own.fullmatch(program.name)]
    return Programs(folder / command, folder / "flopwatch_tests", standalone, test_cases, libraries)


def built(folder: Path, backend: str) -> Programs:
    return programs_in(folder / "bin", backend, backend_test_cases(REPOSITORY / "tests"), [])


def build(backend: str, architecture: str) -> Programs:
    """Builds with the libraries of the Python that runs this, for the machine's own GPU if `architecture` is empty."""
    folder = REPOSITORY / "build" / f"check-{backend}"
    options = {
        "CMAKE_BUILD_TYPE": "Release",
        "FLOPWATCH_INSTALL_DEPENDENCIES": "ON",
        "FLOPWATCH_MPI": "OFF",
        "FLOPWATCH_ONEDNN": "OFF",
        "FLOPWATCH_TESTS": "ON",
        "Python3_EXECUTABLE": sys.executable,
    }
    if backend != "emulator":
        options[f"FLOPWATCH_{backend.upper()}"] = "ON"
    if architecture:
        options[f"CMAKE_{backend.upper()}_ARCHITECTURES"] = re.sub(r"^sm_(.*)", r"\1-real", architecture)
    targets = ["flopwatch_tests", "flopwatch_on_emulator" if backend == "emulator" else "gpu_programs"]
    jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(min(len(os.sched_getaffinity(0)), 16))
    try:
        definitions = [f"-D{name}={value}" for name, value in options.items()]
        subprocess.run(["cmake", "-S", REPOSITORY, "-B", folder, *definitions], check=True)
        subprocess.run(["cmake", "--build", folder, "--parallel", jobs, "--target", *targets], check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise BuildFailed(f"the build in {folder} failed: {error}") from None
    return built(folder, backend)


def pack(programs: Programs, backend: str, architecture: str, folder: Path) -> int:
    """Copies the programs and the libraries that they need into `folder`, stripped, and returns their size in bytes."""
    for old in ("bin", "lib"):
        shutil.rmtree(folder / old, ignore_errors=True)
        (folder / old).mkdir(parents=True)
    copies = {file: folder / "bin" / file.name for file in (programs.command, programs.tests, *programs.standalone)}
    linked = subprocess.run(["ldd", programs.tests], check=True, capture_output=True, text=True).stdout
    for name, path in re.findall(r"(\S+) => (/.*) \(0x", linked):
        if not LEFT_OUT.match(name):
            copies[Path(path)] = folder / "lib" / name
    for source, copy in copies.items():
        subprocess.run(["strip", "--strip-unneeded", "-o", copy, source], check=True)
    manifest = {"backend": backend, "architecture": architecture, "test_cases": list(map(vars, programs.test_cases))}
    (folder / "manifest.json").write_text(json.dumps(manifest, indent=1) + "\n")
    return sum(copy.stat().st_size for copy in copies.values())


def unpack(folder: Path, backend: str, architecture: str) -> Programs:
    if not (folder / "manifest.json").is_file():
        raise BuildFailed(f"{folder} holds no packed programs; make them with --pack")
    manifest = json.loads((folder / "manifest.json").read_text())
    if manifest["backend"] != backend or architecture not in ("", manifest["architecture"]):
        wanted = architecture or backend
        raise BuildFailed(f"{folder} is for {manifest['architecture']}, and this GPU is {wanted}; pack for that")
    test_cases = [TestCase(**case) for case in manifest["test_cases"]]
    return programs_in(folder / "bin", backend, test_cases, [folder / "lib", *wheel_library_folders()])
