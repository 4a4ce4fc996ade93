"""Keeping time: with a container's clock, and between two recorders."""

# A container's timestamps.
LEAST_GAP_SECONDS = 0.001  # a smaller step is rounding
MOST_JITTER_SECONDS = 0.1  # a lasting step beyond this is a gap, however much the timestamps waver
JITTER_FRAMES = 16  # a timestamp that only came late is made up for within this many frames
CLOCK_RESET_SECONDS = 600.0  # a longer step, past the file's stated length, is a new clock and no gap
MOST_PRIMING_SECONDS = 0.2  # a track that starts no further before zero starts with its codec's priming

DAY_SECONDS = 86_400  # timecode starts again at midnight
MAX_DRIFT = 1050e-6  # crystals differ by a tenth of this; it also covers 23.976 against 24 frames a second
RATE_HZ = 8_000  # speech has most of its energy below half of this

# Onsets, which give a rough lag.
ONSET_STEP_SECONDS = 0.01
ONSET_BAND_EDGES_HZ = (150, 450, 900, 1500, 2400, 3600)
ONSET_RANGE_DB = 30.0  # what is this far under a band's mean is the recorder's own noise
PROBE_SECONDS, MOST_PROBES = 15.0, 48  # long enough to match in one place only, too short to be smeared by drift
PROBE_AGREEMENT_SECONDS = 0.025
AS_GOOD_A_MATCH = 0.85  # a jingle or a loop matches in several places; of those, the nearest counts

# Votes, which give exact lags.
VOTE_SECONDS = 0.256  # short enough that one talker often has it alone
VOTE_REACH_SECONDS = 0.064  # the onsets' error, plus the way between the microphones, or by way of a wall
VOTE_BAND_HZ = (150, 3600)
LEAST_PEAK = 6.5  # in standard deviations; unrelated sound seldom passes 5
LEAST_VOTES, LEAST_SHARE_ON_LINES = 3, 0.3

# The lines on which the votes of each talker lie.
LINE_WIDTH_SECONDS = 40e-6  # narrow, or two talkers a few centimetres apart would pass for one sloping line
SWAY_SECONDS = 500e-6  # how far a seated talker's votes stray from their line
TALKER_SHARE = 0.1  # of the strongest line's votes
LONGEST_FLIGHT_SECONDS = 0.012  # sound crosses 4 m, or 2 m both ways; a lag below this may be the talker's own
OWN_MICROPHONE_DB = 10.0  # a talker so much louder in one microphone may reach the other only as a reflection

# Jumps, where a recorder lost samples or was paused.
UNEXPLAINED_SECONDS = 1.5  # a stretch this long without votes is searched for at other lags
RETRY_SECONDS = 6.0  # in parts of this length, so that two jumps seldom share one
LEAST_JUMP_SECONDS = 0.0015  # three times a talker's sway
VOTES_FOR_A_JUMP = 3.0  # under a second of clear speech
LEAST_STRAY_WEIGHT = 2.0  # standard deviations past LEAST_PEAK, of the votes that tell of a jump at the very end
VOTES_AROUND_A_JUMP = 200  # about a minute, in which two talkers have both spoken
SAME_TALKER_DB = 9.0  # how far the balance on one line varies, since close microphones put several talkers on it

# Whether to correct a drift: how much better it must explain the lags than none, and how far the files must slip.
# A talker who leans away mimics a little of it, and files of one length almost always come from one recorder.
GAIN_TO_BELIEVE, GAIN_TO_BELIEVE_AT_ONE_LENGTH = 1.15, 2.0
LEAST_SLIP_SECONDS, LEAST_SLIP_AT_ONE_LENGTH_SECONDS = 0.0001, 0.0005
UNNOTICED_SECONDS = 0.05  # a microphone may be missing for this long without misleading the learner
