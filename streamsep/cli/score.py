"""`streamsep score`."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from streamsep.cli import parameters
from streamsep.cli.console import say
from streamsep.cli.progress import Bars

_HEADINGS = {"sdr": "SDR", "sir": "SIR", "sar": "SAR", "plain_sdr": "plain SDR", "crosstalk": "crosstalk"}


def score(
    tracks: Annotated[
        Path, typer.Argument(metavar="TRACKS", help="A result's folder, or a file with a channel for each talker.")
    ],
    references: Annotated[
        Path, typer.Argument(metavar="REFERENCES", help="Each talker alone: a folder of files, or a file's channels.")
    ],
    json: parameters.Json = False,
) -> None:
    """Measure SDR, SIR and crosstalk against references.

    In dB, SDR counts every error, SIR the other talkers, and SAR the artefacts; higher is better. Plain SDR allows no
    change of gain, timing or tone. Crosstalk is a track's level while only the others speak; lower is better.

    \b
    Example:
      streamsep score separated/scene scene-references
    """
    from statistics import fmean

    from streamsep.cli.tables import print_table
    from streamsep.files.score import score_files
    from streamsep.io.report import to_json

    with Bars() as bars:
        scores, spare, warnings = score_files(tracks, references, partial(bars.update, str(tracks)))
    talkers = [asdict(each) for each in scores]
    known = {key: [talker[key] for talker in talkers if talker[key] is not None] for key in _HEADINGS}
    mean = {key: fmean(values) if values else None for key, values in known.items()}
    for warning in warnings:
        say(f"Warning: {warning}")
    if json:
        print(to_json({"talkers": talkers, "mean": mean, "spare_tracks": spare, "warnings": warnings}))
        return
    rows = [
        [row["reference"], row["track"] or "", *("-" if row[key] is None else f"{row[key]:.1f}" for key in _HEADINGS)]
        for row in [*talkers, {"reference": "mean", "track": None, **mean}]
    ]
    print_table(["reference", "track", *_HEADINGS.values()], rows, text=["reference", "track"])
