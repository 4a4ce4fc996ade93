"""How tracks are put to Whisper, and how its words are set out."""

RATE = 16_000  # Whisper's own
LEVEL_DB = -23.0  # of speech; Whisper's features are not quite independent of the level
MARGIN_SECONDS = 0.1  # around a turn, for soft first and last sounds
GAP_SECONDS = 0.5  # between two turns, so that a word's time shows which it belongs to
TAIL_SECONDS, GUESSED = 0.25, 0.1  # a word that starts as its turn fades out, and is this unlikely, was never said
LANGUAGE_WINDOWS = 3  # of 30 s, drawn from all the talkers
CUE_CHARACTERS, CUE_SECONDS = 74, 7.0  # with a short name, two lines of a subtitle
