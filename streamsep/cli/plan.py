"""From the inputs that a user names to the recordings that they stand for, each with its result's folder."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from streamsep.errors import InputError
from streamsep.files.batch import find_recordings, find_takes
from streamsep.io.inputs import STDIN, InputSpec
from streamsep.io.report import Report, read_report

_LONGEST_NAME = 100


@dataclass(frozen=True)
class Plan:
    """`jobs` are by the name that the user knows each by."""

    jobs: dict[str, tuple[InputSpec, Path]]
    is_batch: bool

    @property
    def only(self) -> tuple[InputSpec, Path]:
        return next(iter(self.jobs.values()))


def plan(named: InputSpec, together: bool, output: str) -> Plan:
    """`named` has all the inputs as its paths, and says how each is to be read."""
    inputs, raw = list(named.paths), named.raw is not None
    folders = [name for name in inputs if name != STDIN and os.path.isdir(name)]
    if not together:
        if len(inputs) > 1 and STDIN in inputs:
            raise InputError("The input - cannot be part of a batch. Give it alone.")
        takes = {name: ([name], place) for name, place in find_recordings(inputs, raw=raw).items()}
    elif folders == inputs:
        takes = find_takes(folders, raw=raw)
    elif folders:
        raise InputError(f"--together takes files or folders, not both, and {folders[0]} is a folder.")
    elif len(inputs) == 1:
        raise InputError("--together takes two files or more, one from each microphone or recorder, or their folder.")
    else:
        names = [place.name for name in inputs for place in find_recordings([name]).values()]
        whole = "+".join(names)
        takes = {
            named.name: (inputs, Path(whole if len(whole) < _LONGEST_NAME else f"{names[0]}+{len(names) - 1}-more"))
        }
    jobs = {name: (replace(named, paths=tuple(files)), Path(output, place)) for name, (files, place) in takes.items()}
    return Plan(jobs, len(jobs) > 1 or (not together and bool(folders or inputs[1:])))


def finished(inputs: list[str]) -> Report | None:
    """The report of the result that is the only input, if it is one."""
    return read_report(Path(inputs[0])) if len(inputs) == 1 and inputs[0] != STDIN else None
