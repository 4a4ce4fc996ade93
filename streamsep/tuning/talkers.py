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
RIVALS_DB = -3.0  # of the loudest other track: leakage never is
BURIED_DB = -21.0  # of the loudest other track: leakage, whatever else is known
NEAR_USUAL_DB = -9.0  # speech, even under a louder talker
FAR_BELOW_USUAL_DB = -27.0  # breath and rustle, even when nobody else speaks

OWN_MICROPHONE_DB = 6.0  # a talker sits at a microphone if they favour it this much more than anyone else does

MISPLACED_SHARE = 0.15  # of a place's sound may be another's, credited to it by mistake
SAME_VOICE_LOG_ODDS = 3.5  # about 2% of strangers pass it; two people in one track are worse than one in two

FIRST_CLIP_CUES, CLIP_CUES, CLIP_GROWTH = 4, 128, 1.2
SURE_PERSON = 2.0
VOICE_CUES, HANDOVER_CUES = 32, 16
LEAD_CUES = 3
NEARER_MS = 0.5
WANTED_PERSON = 0.05
