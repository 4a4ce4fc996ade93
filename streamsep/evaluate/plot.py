"""One picture of a result: where the talkers are, when they speak, and each track's spectrogram."""

import threading
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import librosa.display
import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from streamsep.dsp.recordings import excerpt
from streamsep.evaluate.spectrogram import Spectrogram, spectrogram_of
from streamsep.io.inputs import OpenInput
from streamsep.io.names import name_of
from streamsep.io.report import Report, headcount
from streamsep.localise.histogram import Histogram, histogram_of
from streamsep.localise.survey import survey
from streamsep.progress import Progress

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#8C7A00", "#444444")
_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
# Each field of a source that may tell talkers apart: its title, the least that is shown, and a value's label.
_AXES = {
    "pan_degrees": (
        "pan, in degrees: 0 is left, 90 right, and beyond that the polarity is opposite",
        (0, 90),
        "{:.0f}\N{DEGREE SIGN}",
    ),
    "delay_ms": (
        "left  \N{LEFTWARDS ARROW}   delay at the right microphone, in ms   \N{RIGHTWARDS ARROW}  right",
        (0.2, -0.2),
        "{:+.2f} ms",
    ),
}
_BLANK = {"facecolor": "white", "linewidth": 0, "pad": 0.5}
_RANGE_DB = 60
_WIDTH, _DIRECTIONS_HEIGHT, _TURN_HEIGHT, _SPECTROGRAM_HEIGHT = 10.0, 2.3, 0.22, 1.15  # inches
_drawing = threading.Lock()  # matplotlib's settings and fonts are shared by all threads


def draw(path: Path, opened: OpenInput, report: Report, tracks: Sequence[Spectrogram], progress: Progress) -> None:
    """`tracks` are in the order of the report's sources. The suffix of `path` chooses the format."""
    recording, overlap = opened.recording, opened.overlap
    heard = excerpt(recording, overlap.start, overlap.stop) if overlap else recording
    histogram = None if report["method"] == "icalae" else histogram_of(survey(heard, progress=progress))
    spectrograms = [spectrogram_of(recording), *tracks]
    rows = [_TURN_HEIGHT * (len(tracks) + 1), *[_SPECTROGRAM_HEIGHT] * len(spectrograms)]
    heights = [_DIRECTIONS_HEIGHT] * (histogram is not None) + [sum(rows) + 0.8]
    with _drawing, rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a file's name may be in any script
        figure = Figure((_WIDTH, sum(heights) + 0.4), layout="constrained")
        name = " + ".join(Path(name).name for name in report["inputs"])
        figure.suptitle(f"{_printable(name, 90)}: {headcount(report)}", fontsize=13, fontweight="bold")
        parts = figure.subfigures(len(heights), squeeze=False, height_ratios=heights)[:, 0]
        if histogram is not None:
            _directions(parts[0].subplots(), histogram, report)
        _over_time(parts[-1], rows, spectrograms, report)
        figure.savefig(path, dpi=130)


def _printable(text: str, most: int = 20) -> str:
    return "".join(char if char.isprintable() else "?" for char in text[:most]) + "..." * (len(text) > most)


def _colour(talker: int) -> str:
    return _COLOURS[talker % len(_COLOURS)]


def _directions(axes: Axes, histogram: Histogram, report: Report) -> None:
    # One talker's peak may be a hundred times another's.
    centres, heights = histogram.centres, np.sqrt(histogram.weights)
    places = [source[histogram.axis] for source in report["sources"]]
    axes.fill_between(centres, heights, color="0.72", linewidth=0.8, edgecolor="0.45")
    title, (left, right), label = _AXES[histogram.axis]
    shown = np.r_[left, right, places, centres[heights > 0.3]]
    margin = 0.1 * np.ptp(shown)
    axes.set(xlim=sorted([shown.min() - margin, shown.max() + margin], reverse=left > right), xlabel=title)
    left, right = axes.get_xlim()
    level, last = 0, -np.inf
    for talker in np.argsort(places):
        level = (level + 1) % 4 if places[talker] - last < 0.12 * abs(right - left) else 0  # close labels stack
        last, top, colour = places[talker], 1.06 + 0.3 * level, _colour(talker)
        axes.plot([last, last], [0, top], color=colour, linewidth=1.4)
        axes.text(
            last,
            top + 0.02,
            f"{_printable(name_of(report, talker))}\n{label.format(last)}",
            color=colour,
            ha="center",
            va="bottom",
            bbox=_BLANK,
        )
    axes.set(
        ylim=(0, max([1.05, *(text.get_position()[1] + 0.3 for text in axes.texts)])), yticks=[], ylabel="evidence"
    )
    axes.set_title("Where the sound comes from, and the talkers found", loc="left", fontweight="bold", fontsize=10)


def _over_time(part: SubFigure, rows: list[float], spectrograms: list[Spectrogram], report: Report) -> None:
    timeline, *panels = part.subplots(len(rows), sharex=True, height_ratios=rows)
    names = [_printable(name_of(report, talker)) for talker in range(len(report["sources"]))]
    for talker, source in enumerate(report["sources"]):
        spans = [(start, end - start) for start, end in source["active"]]
        timeline.broken_barh(spans, (talker - 0.36, 0.72), color=_colour(talker), linewidth=0)
    timeline.set_yticks(range(len(names)), names)
    timeline.set_ylim(len(names) - 0.4, -0.6)
    timeline.set_title("Who speaks when", loc="left", fontweight="bold", fontsize=10)
    for talker, label in enumerate(timeline.get_yticklabels()):
        label.set_color(_colour(talker))

    loudest = max(float(np.percentile(spectrograms[0].power, 99.7)), 1e-20)
    for row, (axes, spectrogram) in enumerate(zip(panels, spectrograms, strict=True)):
        decibels = 10 * np.log10(spectrogram.power / loudest + 1e-12)
        times = (np.arange(decibels.shape[1]) + 0.5) * spectrogram.column_seconds
        image = librosa.display.specshow(
            decibels, x_coords=times, y_coords=spectrogram.hertz, y_axis="mel", ax=axes,
            cmap="magma", vmin=-_RANGE_DB, vmax=0, rasterized=True,
        )  # fmt: skip
        ticks = [hertz for hertz in (500, 1000, 2000, 4000, 8000) if hertz < spectrogram.hertz[-1]]
        axes.set_yticks(ticks, [f"{hertz / 1000:g} kHz" for hertz in ticks], fontsize=7)
        axes.yaxis.set_minor_locator(NullLocator())
        axes.set_ylabel(["input", *names][row], color=_colour(row - 1) if row else "black", fontweight="bold")
    part.colorbar(image, ax=panels, label="level, in dB", aspect=12 * len(panels), pad=0.012)
    _time_axis(panels[-1], max(report["seconds"], spectrograms[0].column_seconds))


def _time_axis(axes: Axes, seconds: float) -> None:
    unit, name = (1, "seconds") if seconds < 300 else (60, "minutes")
    axes.set_xticks(np.multiply(unit, MaxNLocator(12, steps=[1, 2, 5, 10]).tick_values(0, seconds / unit)))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda time, _: f"{time / unit:g}"))
    axes.set(xlim=(0, seconds), xlabel=f"time, in {name}")
