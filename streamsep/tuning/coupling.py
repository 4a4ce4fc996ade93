"""How a pan is told from a room, and a late channel from both."""

SAMPLED_HZ = 8_000  # speech has most of its energy under half of this
LOWEST_HZ = 150.0  # under it are hum and handling
LONGEST_LAG_SECONDS = 0.55  # a Bluetooth link or a call adds up to half a second
FRAME_SECONDS = 2.0  # so that most of a frame is shared even at the longest lag
QUICK_FRAME_SECONDS = 0.25  # these show a room within the first word, but no lag
LEAST_PEAK = 10.0  # in standard deviations; the speech of panned talkers reaches about 6 by chance
NEGLIGIBLE_DB = -45.0  # out of phase; with less, the exact inverse leaves less error than the room model does

NEAR_SECONDS = 0.005  # microphones in one room hear some talker within this of each other
ONE_SIDED_SHARE = 0.9  # of the correlation's energy; close microphones hear each other's wall reflections on both sides
SAME_LAG_SECONDS = 0.009  # a stream's windows take in this much error in a channel's lag
REFLECTION_SECONDS = 0.025  # until all at a table have spoken, a wall's echo this late passes for a lag
PEAK_WIDTH_SECONDS = 0.001  # of one path, as a head sways
SECOND_PATH_SHARE = 0.25  # of the strongest peak; a lower one is a reflection
