"""The recipe's steps, and the numbers of the spatial models and the two schedules."""

import math
from dataclasses import dataclass
from functools import cache


@dataclass(frozen=True)
class Smoothing:
    """How a variance is smoothed: the weight of each neighbouring bin, and the pull of the band around."""

    bins: float
    pull: float  # from 0 to 1
    reach_hz: float


@dataclass(frozen=True)
class Step:
    """One pass over the sound, in frames of `seconds` that overlap `overlap` times.

    It runs `rounds` on the variances, of which the last `refits` also refit the covariances, or else the speech
    prior. Above `top_hz` the estimate stays as the step before left it. Where people take turns, the frames last
    any `seconds_in_turns` instead, and a step that goes over the sound `again` is left out unless there is much noise.
    """

    seconds: float
    overlap: int = 2
    rounds: int = 0
    refits: int = 0
    prior: bool = False
    top_hz: float = math.inf
    again: bool = False
    seconds_in_turns: float = 0


# --- The recipe

SPEECH_RATE = 16_000  # most of the work is done under half of this, where most of a voice is
PRIOR_SECONDS = 0.064  # the window that the networks were mostly trained on

# Speech is sparsest at about 80 ms. Each further window shows the prior something new, and most error is low down.
PANNED_STEPS = (
    Step(0.08, 3, rounds=4),
    Step(0.08, prior=True, top_hz=2000),
    Step(0.048, prior=True, top_hz=4000),
    Step(PRIOR_SECONDS, prior=True, top_hz=8000),
)
CLUSTER_SECONDS = 0.128  # short enough that one talker has most points to themselves
# As many talkers as microphones can be cancelled outright, by a window as long as the reverberation.
# More need speech to stay sparse. Those who take turns are sparse at any scale.
DETERMINED_SECONDS, UNDERDETERMINED_SECONDS, TURNS_SECONDS = 0.384, 0.224, 0.768
# They talk at once if this share of the sound lies under a louder talker's syllables.
CROWDED_DB, SYLLABLE_SAMPLES = -9.5, 2048


@cache
def room_steps(long_seconds: float) -> tuple[Step, ...]:
    return (
        Step(CLUSTER_SECONDS),
        Step(long_seconds, rounds=12, refits=12, seconds_in_turns=TURNS_SECONDS),
        Step(PRIOR_SECONDS, prior=True, top_hz=8000),
        # Cleaner images bear a longer window. The rounds are fewer, so that the prior's verdict is not forgotten.
        Step(long_seconds * 4 / 3, 3, rounds=6, refits=6, again=True),
        Step(0.08, prior=True, top_hz=2000, again=True),
        Step(PRIOR_SECONDS, prior=True, top_hz=8000, again=True),
    )


# Where people take turns and the prior changes less of the images, going round again gains little.
SETTLED_DB = -17.0
# Above 8 kHz speech is mostly hiss and reverberation dies quickly, so one short step is enough.
PANNED_TREBLE, ROOM_TREBLE = Step(0.08, rounds=4), Step(0.064)
# A pan leaves less to go on in each point, so it leans more on the band.
PANNED_SMOOTHING, ROOM_SMOOTHING = Smoothing(0.1, 0.8, 200), Smoothing(0.15, 0.65, 120)
# A neighbouring frame weighs this time over the hop, up to the most: long windows already span several syllables.
NEIGHBOUR_SECONDS, MOST_NEIGHBOUR_WEIGHT = 0.008, 0.25
LEAST_SHARE = 1e-3  # of a point's power, so that no talker is ruled out of it for good
DAMPING = 0.3  # of the variance update: it leaves alone a talker too faint for a point to say anything about

# --- Spatial covariances. A loading is the share of the power that is put on the diagonal.

PANNED_LOADING = 1e-4  # the error of a pan
LEAST_PAN_DEGREES = 3.0  # closer pans share their sound, since their inverse would amplify all else by over 25 dB
DIRECT_LOADING = 0.1  # the reverberation, while only the direct path is known
MASKED_LOADING, IMAGE_LOADING, CACGMM_LOADING = 1e-3, 3e-4, 1e-4  # the better the evidence, the less
LEAST_LOADING = 2e-5  # what single precision can still invert
QUIET_DB = 1.5  # points up to this far over the noise floor give the noise's covariance

# --- The cACGMM

CLUSTER_SWEEPS, TREBLE_SWEEPS = 10, 4
CLEAR_HZ = (300, 4000)  # here direct paths tell talkers apart best, so the first sweep's priors come from here
NEIGHBOUR_HZ = 400.0  # a point's prior comes from this far around it: about a formant
# A frame so far under the speech, or no further over the noise, is not learnt from.
PAUSE_DB, OVER_NOISE_DB = -35.0, 6.0
LEAST_PRIOR = 0.002  # lets a talker win a point that none of its neighbours gives them

# --- The offline schedule

SEGMENT_SECONDS = 20.0  # long enough to learn a room from, and short enough to keep memory small
UNCUT_SECONDS = 50.0  # a recording up to this long has the memory to itself, and is not cut
LAST_SEGMENT_SHARE = 1.25  # the last segment may be this much longer, so that no scrap is left
FADE_SECONDS = 1.0  # longer than any window
EXEMPLAR_SECONDS = 8  # of a place's clearest sound show whether it is a person
SCARCE_SECONDS = 4  # a segment with less of someone's speech is given so much of their exemplar
SYLLABLE_CUES = 3  # a place's share of its exemplar is taken over so many
SPLICE_SECONDS = 0.02  # a fade that hides a cut, and takes little speech
SPEAKING_SHARE = 0.1  # of the evidence that a talker usually gives in a second of speech
SAMPLES_PER_CORE = 432_000  # talkers times channels times hertz; a segment of this many takes about 220 MiB
SURVEY_COST = 0.25  # against separating, for the progress bar
PRIOR_BLOCK_POINTS, PRIOR_CONTEXT_SECONDS = 128_000, 0.256  # bounds the network's memory; more context gains nothing
SOUNDING_SHARE, SOUNDING_FRAMES = 0.1, 2  # within that context; a talker with less has only the others' leakage

# --- The online schedule

HOP_SECONDS = 0.032  # the causal network's own
ONLINE_OVERLAP = 4  # a window that spans many more hops than this is not moved at every one
WINDOW_LATENCIES = 2.0  # a window longer than this many times the latency gains too little for its cost
ROUNDS_BEFORE_PRIOR = 2  # the prior makes up for more, and for a refit
ONLINE_ROUNDS, LONG_REFITS = 4, 2  # each hop goes on from the evidence of the hops before, so few will do
MASK_ROUNDS = 3  # a frame's masks start from the last frame's, and settle in these
POOLED_SECONDS = 6.0  # of a talker's own speech are behind their covariance
IDLE_SECONDS = 120.0  # and they fade in this time while the talker is silent
USUAL_SECONDS = 4.0  # the mean spectrum is that of about a sentence
BACKGROUND_SPACING_SECONDS = 0.128  # frames this far apart do not overlap
NOISE_BATCH_FRAMES = 6  # the noise is measured anew after this many, since each time has a fixed cost
NOISE_MEMORY_SECONDS = 6.0  # even a lively talk has a pause in this time
RESCALING_DB = 30.0  # a stream whose level has changed this much is scaled anew, to stay within single precision
SETTLING_SECONDS = 0.5  # the schedules for a late channel learn for this long before they are heard
EARLIEST_SHARE = 0.75  # of a hop, that sound may be read before it is final; the rest is at the edge of a window

# --- The replay buffer

REPLAY_FRAMES = 256  # 16 s of speech
REPLAY_SPACING_SECONDS = 0.064  # closer frames overlap too much to teach anything new
REPLAYED_FRAMES_PER_SECOND = 280  # a sweep in under a second
LEAST_ONLINE_PRIOR = 0.01  # lets a talker win back the bins that they lost while little had been heard
PEAK_SECONDS = 2.0  # in a stream, a pause is judged against a peak that fades in this time
REPLAY_MOVED_MS, RECENT_SECONDS = 0.08, 3.0  # a talker who moves this far is learnt anew, from their last moments
MOVED_SECONDS = 1.5  # a shorter excursion is the estimate's, not the talker's
MOVER_TRUST = 0.7  # the share of their covariance that they keep
HURRIED_SWEEPS, HURRY = 10, 5  # after any change the first sweeps go faster
SHARED_FRAMES = 0.3  # of everyone's mean covariance are in each talker's, for each microphone
ENOUGH_FRAMES = 96  # fewer frames fit in many wrong ways, so the direct path keeps some weight

# --- The geometric method

REFRESH_SECONDS = 0.1  # the programme takes up the learner's directions at fixed times, whatever the block size
