"""How much faster a sweep runs on two cores than on one.

python -m benchmarks.sweep_speed
"""

import subprocess
import sys
import tempfile
import time


def seconds(jobs: int, seeds: int = 4, epochs: int = 300) -> float:
    with tempfile.TemporaryDirectory() as out:
        options = f"--jobs {jobs} --seeds {seeds} --epochs {epochs}".split()
        started = time.perf_counter()
        subprocess.run(
            [sys.executable, "-m", "models", "sweep", "grid-h50", "--out", out, *options], check=True
        )
        return time.perf_counter() - started


if __name__ == "__main__":
    seconds(jobs=1, seeds=1, epochs=1)  # compiles the kernel, if need be
    one, two = seconds(jobs=1), seconds(jobs=2)
    print(f"One core: {one:.1f} s. Two cores: {two:.1f} s. Ratio: {one / two:.2f}.")
