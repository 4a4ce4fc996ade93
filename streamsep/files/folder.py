"""A result's folder. A result appears whole or not at all, and replaces only the files that an earlier report names."""

import os
import secrets
import shutil
import threading
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from hashlib import sha256
from pathlib import Path

from filelock import FileLock, Timeout

from streamsep.errors import StreamsepError
from streamsep.io.inputs import SCRATCH_PREFIX
from streamsep.io.labels import LABELS_NAME, RTTM_NAME
from streamsep.io.names import REST_STEM
from streamsep.io.report import REPORT_NAME, Report, read_report, track_files
from streamsep.io.tracks import WRITE_REMEDY
from streamsep.io.transcript import TRANSCRIPT_NAMES

PLOT_NAME = "plot.png"
_changing_parents = threading.Lock()  # or one job of a batch could remove the folder that another has just made


def sound_names(report: Report) -> list[str]:
    """The audio files that `report` stands for."""
    format = report.get("made_from", {}).get("options", {}).get("format", "wav")
    return [*track_files(report), f"{REST_STEM}.{format}"]


def result_files(folder: Path) -> list[Path]:
    """The files that `folder`'s report shows to be streamsep's, itself first. Any other is the user's."""
    if (report := read_report(folder)) is None:
        return []
    names = [REPORT_NAME, LABELS_NAME, RTTM_NAME, *sound_names(report), *[PLOT_NAME] * bool(report.get("plot"))]
    names += TRANSCRIPT_NAMES if report.get("transcript") else ()
    return [folder / name for name in dict.fromkeys(names) if (folder / name).is_file()]


class KeptInputs:
    """Files that must not be replaced, under whatever name or link they are met."""

    def __init__(self, paths: Iterable[str | Path]) -> None:
        self._identities = set(map(_identity, paths)) - {None}

    def protect(self, files: Iterable[Path]) -> None:
        for file in files:
            if _identity(file) in self._identities:
                raise StreamsepError(f"The result would replace its own input, {file}. Write it somewhere else.")


def _identity(path: str | Path) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino


def check_replaceable(files: Sequence[Path], inputs: Sequence[str | Path], force: bool) -> None:
    """For files that the user has named: an input is never replaced, and any other only with `force`."""
    KeptInputs(inputs).protect(files)
    for file in filter(os.path.exists, files):
        if not force:
            raise StreamsepError(f"{file} already exists. Replace it with --force, or choose another name.")


def check_vacant(new: Iterable[Path], ours: Collection[Path]) -> None:
    for path in new:
        if os.path.lexists(path) and path not in ours:
            raise StreamsepError(
                f"{path} is in the way, and nothing shows that streamsep wrote it, so even --force keeps it. "
                "Move it, or choose another place with -o."
            )


def check_space(folder: Path, needed_bytes: float) -> None:
    free = shutil.disk_usage(folder).free
    if needed_bytes > free:
        raise StreamsepError(
            f"No space left in {folder.parent}: the result needs at least {needed_bytes / 1e6:,.1f} MB, and "
            f"{free / 1e6:,.1f} MB are free. Free some space, or choose another folder with -o."
        )


@contextmanager
def explaining_writes(target: Path) -> Iterator[None]:
    """Turn the system's refusal into a message."""
    try:
        yield
    except OSError as error:
        file = Path(error.filename) if isinstance(error.filename, str) else target
        if not (file.is_relative_to(target) or target.is_relative_to(file) or SCRATCH_PREFIX in str(file)):
            raise
        raise StreamsepError(f"Cannot write to {target}: {error.strerror}. {WRITE_REMEDY}") from error


@contextmanager
def draft_beside(target: Path) -> Iterator[Path]:
    """A hidden folder to work in, on `target`'s disk, for one run at a time.

    It is removed afterwards, with any empty folder made for it.
    """
    # Named after the target, so that the next run finds the lock, and can clear what a killed one left.
    draft = target.parent / f"{SCRATCH_PREFIX}{sha256(os.fsencode(target.name)).hexdigest()[:16]}"
    lock = Path(f"{draft}.lock")
    with ExitStack() as cleanup:
        with _changing_parents:
            cleanup.callback(_remove_empty, [parent for parent in target.parents if not parent.exists()])
            target.parent.mkdir(parents=True, exist_ok=True)
            try:
                cleanup.enter_context(FileLock(lock, blocking=False))
            except Timeout:
                raise StreamsepError(
                    f"Another run is writing {target}. Let it finish, or choose another place with -o."
                ) from None
        cleanup.callback(_remove_lock, lock)
        cleanup.callback(shutil.rmtree, draft, ignore_errors=True)
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        try:
            yield draft
        except StreamsepError as error:
            error.args = (str(error).replace(str(draft), str(target)),)  # the user knows nothing of the draft
            raise


def _remove_lock(lock: Path) -> None:
    with suppress(OSError):  # Windows cannot while it is held, and filelock does it there
        lock.unlink()


def _remove_empty(folders: list[Path]) -> None:
    for folder in folders:
        with _changing_parents, suppress(OSError):
            folder.rmdir()


def publish(draft: Path, folder: Path) -> None:
    """Put the result in `draft` in place of any earlier one, and leave the user's other files alone."""
    if not os.path.lexists(folder):
        draft.rename(folder)
        return
    # The report marks a finished result, so the old one goes first and the new one comes last.
    exchange(result_files(folder), {file: folder / file.name for file in reversed(result_files(draft))})


def exchange(old: Sequence[Path], new: Mapping[Path, Path]) -> None:
    """Remove the files `old`, and move each of `new` to its place, in order. If any step fails, all are undone.

    A file that is among both is only renamed.
    """
    aside = {file: file.with_name(SCRATCH_PREFIX + secrets.token_hex(8)) for file in old}
    with ExitStack() as undo:
        # Each undoing is noted before its step, since Ctrl-C may come between the two.
        for file, hidden in aside.items():
            undo.callback(_put_back, hidden, file)
            file.rename(hidden)
        check_vacant(new.values(), ())  # only now, since on some disks host.wav and Host.wav are one file
        for draft, file in new.items():
            undo.callback(partial(_put_back, file, aside[draft]) if draft in aside else partial(file.unlink, True))
            shutil.move(aside.get(draft, draft), file)  # the folder may be a link to another disk
        undo.pop_all()
    for hidden in aside.values():
        hidden.unlink(missing_ok=True)


def _put_back(hidden: Path, file: Path) -> None:
    with suppress(FileNotFoundError):
        hidden.rename(file)
