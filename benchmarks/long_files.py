"""Time and memory for long podcasts at 48 kHz, which are a minute of hosts2 or hosts4, looped.

If EARLIER names a checkout of an earlier release, that is timed too.
"""

import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.common import fresh_scenes, main, scene_data, table
from benchmarks.features import command, looped


def run(speech: Path, quick: bool) -> None:
    short, long = (1, 2) if quick else (10, 60)
    with scene_data(speech) as data, tempfile.TemporaryDirectory() as name:

        def separate(label: str, *flags: str, out: str = "out", cores: int = 2, **environment: str) -> None:
            arguments = ("separate", path, "-o", Path(name, out), "--force", *flags)
            command(label, *arguments, cores=cores, **environment)

        def beside_earlier(label: str, *flags: str) -> None:
            separate(label, *flags)
            if earlier := os.environ.get("EARLIER"):
                separate("the same with the earlier release", *flags, PYTHONPATH=earlier, PYTHONSAFEPATH="1")

        table("`separate`, start-up included", "Input", "CPU s", "Wall s", "Peak MiB")
        path = Path(name, "long.wav")
        for scene in fresh_scenes("hosts2", 1, data):
            looped(path, scene.mixture, short)
            separate(f"{short} min, one core", cores=1)
            separate(f"{short} min")
            with ThreadPoolExecutor() as pool:  # what the machine itself gains from its second core
                list(pool.map(lambda out: separate(f"{short} min, one of two at once", out=out), "ab"))
            beside_earlier(f"{short} min, `--fast`", "--fast")
            looped(path, scene.mixture, long)
            beside_earlier(f"{long} min")
        for scene in fresh_scenes("hosts4", 1, data):
            for minutes in short, long:
                looped(path, scene.mixture, minutes)
                separate(f"{minutes} min, four microphones")


if __name__ == "__main__":
    main(run, __doc__)
