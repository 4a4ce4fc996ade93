"""How speech is told from leakage and noise in a track, and which microphone is whose."""

FRAME_SECONDS = 0.032  # several pitch periods, and well under a syllable
SAMPLED_HZ = 8_000  # a power needs only some of the samples, and aliasing does not change it
PAUSE_SECONDS = 0.5  # a shorter pause does not end a turn
LEAST_SECONDS = 0.1  # a shorter sound is a click
STEADY_SECONDS, DIP_DB = 1.0, -6.0  # nobody speaks this long without such a dip in level
LEAKAGE_DB_PER_SECOND = 100.0  # leakage lingers like a room with an RT60 of 0.6 s
METER_DB_PER_SECOND = 40.0  # slow enough for the eye
# The usual level is that of the stressed syllables: it rises within one, and falls over a sentence.
USUAL_RISE_SECONDS, USUAL_FALL_SECONDS = 0.15, 4.0

ABOVE_NOISE_DB = 9.0  # steady noise never is
REST_DB = -26.0  # of the rest is put back for the meter: what a denoiser leaves of noise is too fitful to be a floor
RIVALS_DB = -3.0  # of the loudest other track: leakage never is
BURIED_DB = -21.0  # of the loudest other track: leakage, whatever else is known
NEAR_USUAL_DB = -9.0  # speech, even under a louder talker
FAR_BELOW_USUAL_DB = -25.0  # breath and rustle, even when nobody else speaks

OWN_MICROPHONE_DB = 6.0  # a talker sits at a microphone if they favour it this much more than anyone else does
UNHEARD_GAIN = 1e-3  # a place has less only at a microphone that the learner went without
NEARER_MS = 0.5  # 17 cm: more than within any one recorder
SWAY_MS = 0.15  # 5 cm: a head moves so far in its seat

WANTED_PERSON = 0.05  # a place this likely to be a person is one, if the user says that there are so many
MISPLACED_SHARE, MISPLACED_SECONDS = 0.15, 2.0  # of a place's clear speech may be another's, credited to it by mistake
MISPLACED_LOG_ODDS = -1.5  # for each such turn
# Before the voices are heard, the log odds that two stays are one person's: who moved; or whose recorder was turned,
# since everyone's place changed at once; or likewise, and another has been followed; or who stayed at one place.
MOVED_LOG_ODDS, TURNED_LOG_ODDS, FOLLOWED_LOG_ODDS, STAYED_LOG_ODDS = -2.0, -0.5, 1.5, 6.0
SEAT_LOG_ODDS = 3.0  # or who sat still, while wind or a tune under their voice made a second place of them
EMPTY_SECONDS, EMPTY_LOG_ODDS = 20.0, 2.5  # those hold if each seat is empty for so long, and else are up to this less
MOST_MOVES, OVERLAP_SECONDS = 2, 0.5  # two who take over more often, or overlap for longer, are in conversation
JOINED_LOG_ODDS = 1.0  # two people in one track are worse than one in two
TOLD_LOG_ODDS = -4.0  # are enough while there are more people than the user says

# Lengths are in the learner's cues, of 64 ms.
HANDOVER_CUES = 16  # a shorter gap or overlap does not end a turn
ALONE_SHARE, TURN_CUES = 0.8, 64  # a voice is heard in cues that are this much its own, and so many of each turn
LEAST_TURN_CUES = 8  # fewer may be the edge of another's word
GUEST_SECONDS = 2.5  # of clear frames are needed on each side, to tell a new voice at an old place

# A stream's place is judged first within a syllable, and then ever more seldom.
FIRST_CLIP_CUES, CLIP_GROWTH, CLIP_CUES = 2, 1.2, 128
KNOCK_DB, KNOCK_CUES = 20.0, 4  # a knock is so far over its louder cues, and lasts for fewer than these
TRACK_SECONDS = 4.0  # of its latest sound show whether it is a person
LEAD_CUES = 3  # of the quiet before its first sound, which shows how that begins
MAYBE_PERSON = -1.2  # the log odds that give a new place a track
SURE_PERSON, SURE_OTHER = 1.4, 0.0  # that later give one, and that take it away after two seconds
MOST_ODDS, POOLED_VERDICTS = 3.0, 2  # the most that one verdict counts, and about how many are behind a decision
VOICE_CUES = 32  # fewer say little about a voice, so a stream's turns have up to so many
KEPT_TURNS = 8  # of the latest at each of a stream's places, and the older ones are summed into as many

# Room tone is measured in bands of these frames, wherever the rest has this share of the sound, over so long a pause.
TONE_SECONDS, TONE_BINS, PAUSE_SHARE, TONE_MEMORY_SECONDS = 0.064, 7, 0.7, 2.0
