"""The learner's cues, its signatures and its pace. What counts as a place is in the judge's weights.

The judge reads what the numbers of the first three parts make, and must be trained again if they change much.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class View:
    """One scale at which the sound is seen: a window of `seconds`, and so many `tiles` of bins from `lowest_hz` up.

    A point counts as far as it is louder than `rise` times the fading peak of its bin.
    """

    seconds: float
    lowest_hz: float
    tiles: int
    rise: float


@dataclass(frozen=True)
class Pace:
    """The learner is fed so many cues at a time, and reviews after at most so many.

    Until then, the wait is the share `slowing` of the time since a change. The long frames that show a late channel
    `overlap` so many times. A place that nothing has prompted is `admitted` at this confidence, which is higher where a
    wrong one would have a track. A cue's context counts in full once there are `context_cues`.
    """

    step_cues: int
    longest_wait_cues: int
    slowing: float
    overlap: int
    admitted: float
    context_cues: int


# --- Cues

CUE_SECONDS = 0.064
TILE_BINS = 16  # neighbours mostly have one talker, so they are won together; the kernels take this many at a time
# Onsets show the direct path even when all talk at once. Long frames show a place's reflections too.
VIEWS = (View(0.032, 125, 12, 2.5), View(0.128, 125, 16, 0.5))
FADING_DB_PER_SECOND = 100.0  # as a room with an RT60 of 0.6 s does
OVER_FLOOR = 12.0  # times the least power of a tile, which steady noise seldom reaches
LEAST_POINTS = 6.0  # a cue with fewer is a pause
PITCH_HZ = (78, 453)  # two voices put their lowest harmonics in different parts of this
PURE_POINTS = 32  # of each cue are kept for their pans
PAN_VARIANCE = 1000.0  # in square degrees, if all of a point's power lay off the line through its two values

# --- Signatures

NEIGHBOUR_HZ, FAR_SHARE = 500.0, 0.2  # a bin borrows from this far around it, and somewhat from all bins
BORROWED_POINTS, BACKGROUND_POINTS = 10.0, 1.0  # what a bin's neighbours count for, and the background among them
BLUR = 0.02  # of the background in every signature, which bounds its sharpness
BACKGROUND_INCOHERENCE, BACKGROUND_LOADING = 0.25, 1e-3  # so that it is broader than any place, even a lone one
EVIDENCE_PER_POINT = 0.6  # neighbouring bins are not independent
LEAST_PRIOR = 0.01  # lets a place win a tile in another's cue
# In learning, who has the syllables around a cue is favoured in it, so places divide by turns and not by vowels.
SYLLABLES_CUES, CONTEXT_WEIGHT, LEAST_CONTEXT = 6, 3.0, 0.1

# --- Trials

REMEMBERED_CUES = 384  # 25 s of speech, shared evenly between the places
PHRASE_CUES, SEED_DEGREES, SEED_STEPS = 20, 1.5, 2.0  # how far a seed reaches in time, in pan and in delay
SPLIT_CUES, POWER_STEPS = 256, 12  # a place is split by its latest cues, in so many steps of power iteration
UNRELATED_CUES = 10  # closer ones are alike whoever speaks
CURIOSITY = 3.0  # the log odds of the worst explained cue as a seed, against the best
SEEDS, CHOSEN_AT, GROWING_SWEEPS = 3, 1, 3  # the best of the seeds is chosen after the second sweep
# With the other places. The further ones follow if the verdict is not this near 0 or 1.
JOINT_SWEEPS, DOUBTFUL = (1, 2, 3), 0.05

# --- Reviews. Their pace is counted in cues, so a pause costs nothing.

# A stream learns from each cue at once, since a wait costs a newcomer a syllable.
# Nobody waits for a file's answer, and fewer calls cost less. Even so, each cue is remembered through two reviews.
FILE_PACE = Pace(step_cues=16, longest_wait_cues=176, slowing=1 / 3, overlap=1, admitted=0.6, context_cues=384)
LIVE_PACE = Pace(step_cues=1, longest_wait_cues=64, slowing=1 / 6, overlap=4, admitted=0.8, context_cues=96)
LEAST_WAIT_CUES = 4
# Sound is surprising when so many points, a syllable's worth, are explained only this share as well as usual.
SURPRISING_POINTS, SURPRISING_SHARE, LEAST_GAIN = 150.0, 0.4, 0.1
SPARE_TRIALS, CUES_PER_SPARE_TRIAL = 5.0, 32  # bounds the cost of noise that is always surprising
# A file is settled after this many change nothing, or half as many if it is long and clear.
LAST_REVIEWS, MOST_LAST_REVIEWS = 8, 40
MOST_PLACES = 12  # eight people, some of them at two seats, and a few other sounds

# --- Confidence

DITHER_DB = -50.0  # under the loudest channel, in one that is silent: as much as the best separated rigs bleed
ADMITTED, GIVEN_UP = 0.6, 0.22
PATIENCE = 0.25  # one verdict leaves at least this share of a place's confidence
WANTED_SHARE = 0.03  # of the usual confidence is enough, for as many places as the user says there are
SURE, SUSPICIOUS = 0.85, 0.45  # a less sure talker draws a warning, and so does a likelier one who has no track

# --- From signatures to positions and labels

CLEAR_PEAK = 0.15  # of the GCC-PHAT; chance gives about half of it
SURE_PEAK, SURE_MS = 0.5, 0.15  # a blend of pans has no such peak so far from zero
ALONE_DB = 15.0  # over every other channel, is sound that the others hardly hear
FALL_DB = -30.0  # under the other channels, and half as far under its own floor: a microphone has died
DEAD_DEGREES = 0.01  # no microphone's own noise is so faint
ORDERING_MS = 0.06  # delays that span less are those of crossed microphones
STEP_SECONDS = 1.0  # of a survey
RECENT_CUES = 128  # a stream keeps this much sound: enough to learn it again, or to know a voice
# A place is present if it has a fair share of a syllable up to a quarter of a second away.
FAIR_SHARE, POOLED_CUES, PRESENT_CUES, ABSENT = 0.15, 5, 4, 0.002
HEARD_POINTS = 20.0  # in so many pooled cues; half of what the least word gives, even under another's
CROWDED = 0.3  # everyone is this far present when two are, and wholly when three are

# --- Exact pans, in degrees and seconds

PAN_WIDTHS = (4.0, 2.0, 1.0, 0.5, 0.5)  # the fit narrows in by these steps
PAN_SECONDS, FOLLOWING_CUES = 1.5, 4  # a drift is straight for this long, and is followed in steps of this
LEAST_PAN_VARIANCE, SPEED_VARIANCE = 0.01, 2.0
SURE_PAN = 10.0  # the least precision: a third of a degree
MOVED_STEPS, MOVED_DEGREES = 3, 0.7  # so many steps this far from the usual pan are a drift
