"""The numbers of the learner on raw samples. Distances are in widths."""

WIDTH_DEGREES = 2.0  # the spread of one talker's cues
DRIFT = 0.05  # the variance that a pan may gain in a second
REACH, MERGE = 3.0, 1.5
SEAT = 4.0  # a talker may shift this far in a pause and still be the same person
ELBOW_ROOM = 0.75  # of a seat: how far apart two must be who speak at once
NEIGHBOUR_SEATS = 1.5  # a birth cancels the claims this near, which were made of the same sounds
DIRECTIONS = 32

ENOUGH = 3.5  # the claim that makes a candidate a talker
EAGERNESS = 0.6  # told the count, the learner accepts this share of that until it has so many
TOLL = 0.008  # the share of all cues below which a candidate's claim shrinks
ESTABLISHED = 60.0  # the support, a few words' worth, with which a talker is remembered through any silence
LEAST_CONFIDENCE = 0.01

FADE_CUES, FADE = 32, 0.92  # wins fade by the number of cues, not by the clock, so that silence teaches nothing
LATELY_SECONDS = 0.8
SPEED_SECONDS = 1.5  # a steady drift is learnt in about this time, and is then followed without lag
# A talker who is not established is retired when their wins fall below this share of the best.
RETIRING_SHARE, RETIRING_CUES = 0.002, 256
# Beside a newcomer, a talker who lately won less than this share as much has paused, or is absent.
PAUSED_SHARE, ABSENT_SHARE = 0.6, 0.1
# Within the seat of a talker this many times established, a newcomer must speak beside them for this long.
WELL_ESTABLISHED, CROWDED_SECONDS = 8.0, 1.0
CLOSE_WIDTHS = 2.5  # talkers nearer than this are not told apart well

# The rule as printed, with the paper's own parameters: N, the interval, the thresholds, and the step's eta and tau.
PAPER_DIRECTIONS, PAPER_INTERVAL, PAPER_INTERVALS = 20, 3833, 12
PAPER_THRESHOLD, PAPER_THRESHOLD_STEP = 0.05, 0.013
PAPER_STEP, PAPER_LEAST_STEP, PAPER_WINS = 0.1, 0.0002, 1000
