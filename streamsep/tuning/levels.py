"""What counts as speech, a pause and noise when a level is measured."""

PAUSE_DB = -20.0  # under the mean power; the quietest consonants are about here
SOUNDING_DB = 9.0  # over the median frame
# Speech has no frames this far over the loudest quarter of those that sound. Knocks and wild samples do.
LOUD_SHARE, HEADROOM_DB = 0.25, 15.0
LEAST_LOUD_SECONDS = 1.5  # a level that has not lasted this long in all may be a knock's
FLOOR_SPAN_SECONDS = 1.5  # even fluent speech falls quiet once in this time
KNOCK_SECONDS = 0.032  # a knock is cut out in pieces this long
