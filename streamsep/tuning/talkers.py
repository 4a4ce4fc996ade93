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
FAR_BELOW_USUAL_DB = -27.0  # breath and rustle, even when nobody else speaks

OWN_MICROPHONE_DB = 6.0  # a talker sits at a microphone if they favour it this much more than anyone else does
UNHEARD_GAIN = 1e-3  # a place has less only at a microphone that the learner went without
NEARER_MS = 0.5  # 17 cm: more than within any one recorder

WANTED_PERSON = 0.05  # a place this likely to be a person is one, if the user says that there are so many
MISPLACED_SHARE = 0.15  # of a place's sound may be another's, credited to it by mistake
SAME_VOICE_LOG_ODDS = 3.5  # about 2% of strangers pass it; two people in one track are worse than one in two
# Before the voices are heard, the odds of one person: where a place begins as another ends, and within one place.
MOVED_LOG_ODDS, STAYED_LOG_ODDS = -2.5, 1.5
TURNED_LOG_ODDS = 1.5  # are enough if all the places change at one time, or one passes to another voice

# Lengths are in the learner's cues, of 64 ms.
HANDOVER_CUES = 16  # a shorter gap or overlap does not end a turn
ALONE_SHARE, TURN_CUES = 0.8, 64  # a voice is heard in cues that are this much its own, and so many of each turn
GUEST_SECONDS, OTHER_VOICE_LOG_ODDS = 2.5, -3.0  # a new guest has so many clear frames, and such odds against the old

# A stream's place is judged first within a syllable, and then ever more seldom.
FIRST_CLIP_CUES, CLIP_GROWTH, CLIP_CUES = 2, 1.2, 128
KNOCK_DB = 20.0  # over its louder cues
TRACK_SECONDS = 4.0  # of its latest sound show whether it is a person
LEAD_CUES = 3  # of the quiet before its first sound, which shows how that begins
SURE_OTHER = -2.5  # the log odds that take a track away again
MOST_ODDS, POOLED_VERDICTS = 5.0, 4  # the most that one verdict counts, and about how many are behind a decision
VOICE_CUES = 32  # fewer say nothing about a voice

# Room tone is measured in bands of these frames, wherever the rest has this share of the sound, over so long a pause.
TONE_SECONDS, TONE_BINS, PAUSE_SHARE, TONE_MEMORY_SECONDS = 0.064, 7, 0.7, 2.0
