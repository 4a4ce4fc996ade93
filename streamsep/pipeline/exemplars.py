"""Each place's exemplar: the few seconds of a recording in which it was heard best and most alone."""

from typing import NamedTuple

import numpy as np

from streamsep.dsp.bands import smoothed
from streamsep.dsp.levels import speaking_level
from streamsep.dsp.recordings import excerpts
from streamsep.localise.survey import Survey
from streamsep.results import Audio, Recording
from streamsep.tuning import separation as tuning
from streamsep.tuning.learner import LEAST_POINTS

Span = tuple[int, int]


class Exemplar(NamedTuple):
    sound: Audio  # (samples, M)
    spans: list[Span]  # where in the recording it is from

    def first(self, count: int) -> "Exemplar":
        """So many of its spans."""
        return Exemplar(self.sound[: sum(end - start for start, end in self.spans[:count])], self.spans[:count])


def speaking(found: Survey) -> np.ndarray:
    """Whether each place sounds in each of the survey's steps, (steps, places)."""
    usual = [speaking_level(evidence, found.step_seconds) for evidence in found.evidence.T]
    return found.evidence > tuning.SPEAKING_SHARE * np.array(usual)


def _clearest_steps(found: Survey) -> np.ndarray:
    clarity = found.evidence**2 / (found.evidence.sum(axis=1, keepdims=True) + 1e-30)
    whole = clarity[:-1] if len(clarity) > 1 else clarity  # the last step is shorter
    return np.sort(np.argsort(-whole, axis=0)[: round(tuning.EXEMPLAR_SECONDS / found.step_seconds)], axis=0)


def without_leakage(clips: Audio, found: Survey, rate: int) -> Audio:
    """The exemplars' images (places, M, samples), turned down wherever the place has less of the sound than usual."""
    hop, sounding = found.listener.maker.hop, np.take_along_axis(speaking(found), _clearest_steps(found), axis=0).T
    cues, gains = np.arange(0, clips.shape[2], hop), np.empty(clips.shape[::2], np.float32)
    for place, spans in enumerate(clearest_spans(found, rate)):
        labels = smoothed(found.labels_over(spans)[: len(cues)].T, tuning.SYLLABLE_CUES)
        steps = cues // (spans[0][1] - spans[0][0])
        shares = labels[place] / (labels.sum(axis=0) + LEAST_POINTS / 2)
        kept = np.minimum(1, shares / (np.quantile(shares, 0.75) + 1e-3)) ** 2 * sounding[place, steps]
        gains[place] = np.interp(np.arange(clips.shape[2]), cues + hop / 2, kept)
    return clips * gains[:, None]


def clearest_spans(found: Survey, rate: int) -> list[list[Span]]:
    """The samples of each place's exemplar, in order of time. All are equally long."""
    length = round(found.step_seconds * rate)
    return [[(step * length, (step + 1) * length) for step in steps] for steps in _clearest_steps(found).T.tolist()]


def read_exemplars(recording: Recording, found: Survey) -> list[Exemplar]:
    """Each place's, with a short fade at every splice."""
    own = clearest_spans(found, recording.rate)
    spans = sorted({span for each in own for span in each})
    ramp = np.arange(round(found.step_seconds * recording.rate), dtype=np.float32) / recording.rate
    fade = np.minimum(1, np.minimum(ramp, ramp[::-1]) / tuning.SPLICE_SECONDS)[:, None]
    sounds = {span: sound * fade for span, sound in zip(spans, excerpts(recording, spans), strict=True)}
    return [Exemplar(np.concatenate([sounds[span] for span in each]), each) for each in own]
