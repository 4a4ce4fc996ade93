"""When a track holds enough sound to say whether it is a person. The network's own numbers are in its weights."""

# Sound is counted in stretches of about a syllable, so that a clock's ticks add up although each is brief.
STRETCH_SECONDS = 0.25
AUDIBLE_DB = -35.0  # under the loudest stretch
LEAST_SECONDS = 1.0  # one word, cough or bark is shorter, and could be any of the three
# The network was taught to lean towards people by these log odds, and separated tracks are less plain than its lessons.
LEANING, OVERCONFIDENCE = 1.5, 2.0
MASKED_DB = -25.0  # what a stream leaves of the other places' sound, when it asks about one
