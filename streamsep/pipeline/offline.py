"""The offline schedule: the recipe on a whole recording of any length, in bounded memory.

The talkers are located in all of it first. Then overlapping segments are separated one by one, each starting from
the talkers who are heard in it, and cross-faded. A segment in which a talker says too little to be learnt from is
extended with an exemplar, their clearest seconds from elsewhere; otherwise their class would latch on to someone else.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from streamsep.dsp.levels import ratio
from streamsep.dsp.recordings import excerpt, excerpts
from streamsep.dsp.threads import in_order
from streamsep.localise.absences import Absences
from streamsep.localise.doubts import doubted, made_up
from streamsep.localise.survey import Survey, survey
from streamsep.options import Options
from streamsep.pipeline.exemplars import Exemplar, Span, clearest_spans, read_exemplars, speaking, without_leakage
from streamsep.pipeline.lags import lined_up, with_lags
from streamsep.pipeline.segment import separate_segment
from streamsep.progress import Progress, divided
from streamsep.results import Audio, Images, Recording
from streamsep.separation.prior import offline_prior
from streamsep.spatial.choice import spatial_model
from streamsep.spatial.model import SpatialModel
from streamsep.talkers.microphones import standing_in
from streamsep.talkers.people import People, find_people
from streamsep.tuning import separation as tuning
from streamsep.tuning.talkers import OWN_MICROPHONE_DB


def separate_offline(recording: Recording, options: Options, progress: Progress, threads: int) -> Iterator[Images]:
    """The images, a segment at a time. `recording.seconds` must be exact once it has been read."""
    surveying, separating = divided(progress, tuning.SURVEY_COST, 1)
    found = survey(recording, sources=options.sources, progress=surveying, threads=threads)
    if not any(lags := found.listener.coupling.lags):
        return _separated(recording, found, options, separating, threads)
    surveying, separating = divided(separating, tuning.SURVEY_COST, 1)
    aligned = lined_up(recording, lags)
    # At the very end the late channel has nothing to match the others.
    shared = excerpt(aligned, 0, round((recording.seconds or 0) * recording.rate))
    found = survey(shared, sources=options.sources, progress=surveying, threads=threads)
    return with_lags(_separated(aligned, found, options, separating, threads), lags, recording.rate)


def _separated(
    recording: Recording, found: Survey, options: Options, progress: Progress, threads: int
) -> Iterator[Images]:
    rate, places = recording.rate, len(found.layout.sources)
    samples, fade = round((recording.seconds or 0) * rate), round(tuning.FADE_SECONDS * rate)
    absences = found.listener.absences
    # The cross-fade lies where the microphone works, so that no segment has to learn it both ways.
    changes = (second for each in absences.found for second in (each.start - tuning.FADE_SECONDS, each.end))
    edges = [round(second * rate) for second in changes if second < math.inf]
    spans = [(start, min(end + fade, samples)) for start, end in _segments(samples, rate, edges)]
    exemplars = read_exemplars(recording, found) if len(spans) > 1 and places else []
    people = _people(found, _exemplars_alone(found, rate, exemplars), recording, options) if exemplars else None
    top_ups = [exemplar.first(round(tuning.SCARCE_SECONDS / found.step_seconds)) for exemplar in exemplars]
    # The threads take a segment each where memory allows, and otherwise share the prior.
    size = max(places, 1) * recording.channels * max(rate, 2 * tuning.SPEECH_RATE)
    at_once = max(1, min(threads, len(spans), threads * tuning.SAMPLES_PER_CORE // size))
    speaks = speaking(found)

    def separated(sound: Audio, span: Span) -> tuple[Audio, Audio]:
        heard = found.heard(span) if exemplars else list(range(places))
        parts = [Exemplar(sound, [span])]
        if exemplars and spatial_model(found.layout.mixing, found.steering.median().only(heard)).learns:
            seconds = speaks[(found.times >= span[0] / rate) & (found.times < span[1] / rate)].sum(axis=0)
            parts += [top_ups[place] for place in heard if seconds[place] * found.step_seconds < tuning.SCARCE_SECONDS]
        whole, model = _joined(found, _alike(parts, absences, rate), heard)
        prior = None if options.fast else offline_prior(model.network, max(1, threads // at_once))
        return sound, _among(places, heard, separate_segment(whole, rate, model, prior, len(sound)))

    jobs = (partial(separated, *job) for job in zip(excerpts(recording, spans), spans, strict=True))
    results, fading = in_order(jobs, at_once, at_once), None
    rising = np.sin(np.linspace(0, np.pi / 2, fade, dtype=np.float32)) ** 2
    for start, end in spans:
        sound, images = next(results)
        people = people or _people(found, _clips(images, clearest_spans(found, rate)), recording, options)
        if fading is not None:
            images[..., :fade] = fading + rising * (images[..., :fade] - fading)
        done = len(sound) - (fade if end < samples else 0)
        images, fading = images[..., :done], images[..., done:].copy()
        for part, layout in people.layouts(start, done):
            own = people.images(images[..., part], start + part.start).transpose(2, 0, 1)
            layout = standing_in(layout, _dead([(start, start + done)], absences, rate))
            yield Images(layout, sound[part], own, None, people.other_sounds(images[..., part]))
        progress(end / samples)
        del sound, images, own


def _segments(samples: int, rate: int, edges: list[int]) -> Iterator[Span]:
    """They also end at the `edges` where a microphone dies or joins, unless that would leave a scrap."""
    start, length, scrap = 0, round(tuning.SEGMENT_SECONDS * rate), 2 * tuning.FADE_SECONDS * rate
    for edge in [*sorted(edge for edge in edges if edge < samples - scrap), samples]:
        while edge - start > (tuning.LAST_SEGMENT_SHARE * length if start else tuning.UNCUT_SECONDS * rate):
            yield start, (start := start + length)
        if edge - start > scrap or edge == samples:
            yield start, (start := edge)


def _dead(spans: list[Span], absences: Absences, rate: int) -> list[int]:
    return list(absences.during(np.mean(spans, axis=1) / rate))


def _alike(parts: list[Exemplar], absences: Absences, rate: int) -> list[Exemplar]:
    """A segment, and those of the exemplars that have all its microphones, with any others silenced."""
    dead = _dead(parts[0].spans, absences, rate)
    kept = [part for part in parts[1:] if {*_dead(part.spans, absences, rate)} <= {*dead}]
    alive = ~np.isin(range(parts[0].sound.shape[1]), dead)
    return [part._replace(sound=part.sound * alive) for part in (parts[0], *kept)] if dead else [parts[0], *kept]


def _among(places: int, heard: list[int], images: Audio) -> Audio:
    """The images of all the places, from those of the `heard` ones."""
    if len(heard) == places:
        return images
    everyone = np.zeros((places, *images.shape[1:]), np.float32)
    everyone[heard] = images
    return everyone


def _joined(found: Survey, parts: list[Exemplar], places: list[int]) -> tuple[Audio, SpatialModel]:
    """Some parts of the recording end to end (M, samples), and the model of these `places` in them."""
    model = spatial_model(found.layout.mixing, found.over([span for part in parts for span in part.spans]).only(places))
    return np.concatenate([part.sound for part in parts]).T, model


def _exemplars_alone(found: Survey, rate: int, exemplars: list[Exemplar]) -> Audio:
    """Each place's image in its own exemplar. With several segments, who is who must be known from the first on."""
    sound, model = _joined(found, exemplars, list(range(len(exemplars))))
    parts = np.split(separate_segment(sound, rate, model, None, rough=True), len(exemplars), axis=2)
    return np.stack([part[place] for place, part in enumerate(parts)])


def _clips(images: Audio, own: list[list[Span]]) -> Audio:
    clips = ([image[:, start:end] for start, end in spans] for image, spans in zip(images, own, strict=True))
    return np.array([np.concatenate(each, axis=1) for each in clips])


def _people(found: Survey, clips: Audio, recording: Recording, options: Options) -> People:
    """Judged on each place's clearest seconds (places, M, samples)."""
    people, passed_over = People(found.layout, []), 0.0
    if found.layout.sources:
        clips = without_leakage(clips, found, recording.rate)
        # A microphone that is there throughout makes the better track, unless another is far nearer.
        clips[:, [absence.channel for absence in found.listener.absences.found]] *= ratio(-OWN_MICROPHONE_DB / 2)
        people, passed_over = find_people(recording, found, clips, options.sources)
    if not options.sources:
        return replace(people, layout=doubted(people.layout, max(found.listener.learner.doubt, passed_over)))
    layout = made_up(people.layout, options.sources, recording.channels)
    return People(layout, people.places + [[]] * (len(layout.sources) - len(people.places)), people.stays)
