"""Run every benchmark on a folder of speech, and print the figures as Markdown."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from benchmarks.common import main

# Each with the optional package that it needs.
BENCHMARKS = {
    "quality": None,
    "microphones": None,
    "latency": None,
    "counting": None,
    "hard_rooms": "oobss",
    "other_sounds": None,
    "transcription": "faster_whisper",
    "side_by_side": "oobss",
    "best_peers": "oobss",
    "features": None,
    "long_files": None,
    "geometric_paper": None,
    "icalae_paper": "picard",
    "endurance": None,
}


def run(speech: Path, quick: bool) -> None:
    one_thread = {**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    for name, needed in BENCHMARKS.items():
        print(f"\n## {name}", flush=True)
        if needed and not find_spec(needed):
            print(f"\nLeft out, as {needed} is not installed.")
            continue
        command = [sys.executable, "-m", f"benchmarks.{name}", str(speech), *["--quick"] * quick]
        subprocess.run(command, check=True, env=one_thread)


if __name__ == "__main__":
    main(run, __doc__)
