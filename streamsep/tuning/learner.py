"""The learner's cues, its signatures and its pace. What counts as a place is in the judge's weights."""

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


CUE_SECONDS = 0.064
TILE_BINS = 16  # neighbours mostly have one talker, so they are won together
# Onsets show the direct path even when all talk at once. Long frames show a place's reflections too.
VIEWS = (View(0.032, 125, 12, 2.5), View(0.128, 125, 16, 0.5))
FADING_DB_PER_SECOND = 100.0  # as a room with an RT60 of 0.6 s does
OVER_FLOOR = 12.0  # times the least power of a tile, which steady noise seldom reaches
LEAST_POINTS = 6.0  # a cue with fewer is a pause

NEIGHBOUR_HZ, FAR_SHARE = 500.0, 0.2  # a bin borrows from this far around it, and a little from all bins
BORROWED_POINTS, BACKGROUND_POINTS = 10.0, 1.0  # what a bin's neighbours count for, and the background among them
BLUR = 0.02  # of the background in every signature, which bounds its sharpness
BACKGROUND_INCOHERENCE, BACKGROUND_LOADING = 0.25, 1e-3
EVIDENCE_PER_POINT = 0.6  # neighbouring bins are not independent
LEAST_PRIOR = 0.01  # lets a place win a tile in another's cue

REMEMBERED_CUES = 384  # 25 s of speech, shared evenly between the places
SEED_CUES = (1, 3, 1, 20)  # the lengths that a trial's seed takes in turn: an onset, a syllable or a phrase
SEEDS, GROWING_SWEEPS, JOINT_SWEEPS = 3, 3, 1
CHOSEN_AT = 1
CURIOSITY = 3.0
MOST_PLACES = 12
ADMITTED, GIVEN_UP = 0.6, 0.22
REVIEW_CUES, SLOWING = (4, 64), 1 / 6
SURPRISING_SHARE, SURPRISING_POINTS, LEAST_GAIN = 0.4, 150.0, 0.1
SPARE_TRIALS, CUES_PER_SPARE_TRIAL = 5.0, 32
LAST_REVIEWS, MOST_LAST_REVIEWS = 8, 40
DOUBT_KEPT = 0.9
FILE_STEP_CUES = 16
WANTED_SHARE = 0.03
CLEAR_PEAK = 0.15
PANNED_MS = 0.02
STEP_SECONDS = 1.0

PURE_POINTS = 32
PAN_VARIANCE = 1000.0
PAN_WIDTHS = (4.0, 2.0, 1.0, 0.5, 0.5)
PAN_SECONDS = 1.5
LEAST_PAN_VARIANCE = 0.01
SPEED_VARIANCE = 2.0
SURE_PAN = 10.0
MOVED_STEPS, MOVED_DEGREES = 3, 0.7
ORDERING_MS = 0.06
SURE, SUSPICIOUS = 0.85, 0.2
PRESENT_CUES, POOLED_CUES = 4, 5
FAIR_SHARE, ABSENT = 0.15, 0.002
BELIEVED, DISBELIEVED = 0.93, 0.08
FOLLOWING_CUES = 4
RECENT_CUES = 128
PATIENCE = 0.25
