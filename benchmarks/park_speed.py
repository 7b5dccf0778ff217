"""CPU time and memory of the default `park2021`: python -m benchmarks.park_speed [--release DIR]

DIR is a checkout of the release to compare with, as from `git worktree add DIR decc017`.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Annotated, NamedTuple

import joblib
import typer

TARGET_RATIO, TARGET_BYTES = 0.5, 1e9
_HERE = Path(__file__).parent.parent
_TINY = ("--seeds", "1", "--domains", "2")  # compiles the kernels, which happens once on a machine
_AGENT = ("--agent", "value-asymmetric")


class Cost(NamedTuple):
    cpu: float
    wall: float
    peak_bytes: float

    def __str__(self) -> str:
        return f"{self.cpu:.0f} s of CPU, {self.wall:.0f} s by the clock, {self.peak_bytes / 1e9:.2f} GB"


def measure(checkout: Path, folder: Path, *options: str) -> Cost:
    """One run of a checkout's command, with its report and its cache in `folder`."""
    environment = os.environ | {"PYTHONPATH": str(checkout), "COGMAP_CACHE": str(folder / "cache")}
    command = [sys.executable, "-m", "comparisons.park2021", "--out", str(folder / "report"), *options]
    start = time.perf_counter()
    process = subprocess.Popen(command, cwd=checkout, env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"The command failed in {checkout}.")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(usage.ru_utime + usage.ru_stime, time.perf_counter() - start, peak)


def main(
    release: Annotated[Path | None, typer.Option(exists=True, help="A checkout of the release.")] = None,
    options: Annotated[list[str] | None, typer.Argument(help="The command's own, after --.")] = None,
) -> None:
    options = options or []
    if release and not (release / "comparisons" / "park2021").is_dir():
        sys.exit(f"{release} is no checkout of cogmap.")
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        measure(_HERE, folder / "warm-up", *_TINY)
        now = measure(_HERE, folder / "now", *options)
        print(f"On {joblib.cpu_count()} core(s), with an empty cache: {now}")
        print(f"Peak memory: {now.peak_bytes / TARGET_BYTES:.2f} of the limit")
        again = measure(_HERE, folder / "now", *options, *_AGENT)
        print(f"Again, with {' '.join(_AGENT)}: {again}; {again.cpu / now.cpu:.2f} of the first CPU time")
        if release:
            measure(release.resolve(), folder / "release-warm-up", *_TINY)
            before = measure(release.resolve(), folder / "release", *options)
            print(f"The release: {before}")
            print(f"CPU time over the release's: {now.cpu / before.cpu:.2f}; the target is {TARGET_RATIO}")
            print(f"By the clock: {now.wall / before.wall:.2f}")


if __name__ == "__main__":
    typer.run(main)
