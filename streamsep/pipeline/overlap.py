"""Separating a recording whose recorders did not start and stop together.

Only the stretch that two microphones recorded is separated: the learner would take a lone one for a talker at one
side. Before and after it, each microphone goes to the track of the talker who sits at it, or else to the rest.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

from streamsep.dsp.recordings import excerpt
from streamsep.results import Images, Layout, Recording
from streamsep.talkers.microphones import owners


def separate_overlap(
    recording: Recording, overlap: range, separate: Callable[[Recording], Iterator[Images]]
) -> Iterator[Images]:
    """The images of the whole recording, where only the samples `overlap` are given to `separate`."""
    layout, lead = None, overlap.start / recording.rate
    for images in separate(excerpt(recording, overlap.start, overlap.stop)):
        arrivals = tuple(lead + seconds for seconds in images.layout.arrivals)
        images = replace(images, layout=replace(images.layout, arrivals=arrivals))
        if layout is None:
            yield from _passed_on(excerpt(recording, 0, overlap.start), images.layout)
        layout = images.layout
        yield images
        del images
    if layout is not None:
        yield from _passed_on(excerpt(recording, overlap.stop, None), layout)


def _passed_on(stretch: Recording, layout: Layout) -> Iterator[Images]:
    owns = owners(layout, stretch.channels)
    for block in stretch.blocks():
        yield Images(layout, block, block[:, None] * owns)
