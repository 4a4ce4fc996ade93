"""What tells a working microphone from a dead, doubled or clipping one. Decibels are ratios of power."""

WILD_DB = 40.0  # a sample this far over full scale, and over the sound around it, is damage
MOST_WILD_SAMPLES = 8  # in a block; more are a loud sound
LEAST_BITS_A_CHANNEL = 36_000  # a second; under this, codecs save space by merging the channels

SAMPLED_HZ = 8_000  # these measures need only some of the samples, and aliasing does not spoil them
FRAME_SECONDS = 0.2  # about a syllable, and long enough to hold most of a room's reverberation
BLOCK_SECONDS = 2.0  # talkers stay put for this long, and their level rises and falls within it

# A working microphone.
LEAST_MOVING_SHARE = 0.1  # of a frame's samples; with fewer it is digital silence, perhaps with a stray bit
BANDS = 8
BAND_RANGE_DB = 40.0  # under a frame's mean power; what is lower may be leakage from a tone
# How far a band's level ranges in a block, leaving out a click. Steady noise gives 1 dB, and speech 10 to 40.
STEADY_DB, ACTIVE_DB = 3.0, 6.0
SHARED_COHERENCE = 0.05  # over what chance gives; a channel that follows a working one so far is working too

# One signal on two channels. The residual is their difference, once their gains are matched.
FAINT_RESIDUAL_DB = -18.0  # a stronger one is taken for a second signal
NEGLIGIBLE_RESIDUAL_DB = -55.0  # no two microphones agree this well
LEAST_PHASE_AGREEMENT = 0.03  # between the residual and the sound; dither and a codec's noise have none
LEAST_COMPARED_SECONDS = 1.0
GAIN_ERROR_DB = 0.02  # a codec's noise moves the measured gains this far, so less is no difference
EQUAL_GAIN_DB = 0.1  # this close, a copy comes from a mono input rather than from a pan pot
CROSSTALK_DB = -50.0  # a copy this faint has leaked into an input with nothing on it

# A recorder's mix leaves less than this unexplained, in this share of some blocks. Microphones 1 cm apart leave more.
MIX_RESIDUAL_DB, MIX_SHARE, MIX_BLOCKS = -32.0, 0.75, 24

QUIET_DB = -45.0  # of full scale; a live input whose peaks stay under this is mostly its converter's noise

# Clipping, by bands of amplitude at and just under full scale. Mu-law stops at 0.98.
RAIL, BELOW_RAIL = (0.975, 1.025), (0.925, 0.975)
PILE_UP = 2.0  # even a full-scale sine spends only 1.4 times as long in the first band as in the second
CLIPPED_SHARE, LEAST_CLIPPED_SAMPLES = 2e-4, 8  # rarer clipping does the separation no harm

# On a mixing desk, one panned talker looks just like a fault until someone else speaks. So a fault must last.
LASTING_SECONDS = 6.0
SILENT_SECONDS = 4.0  # some devices start with a second or so of zeros
EXAMINED_SECONDS = 60.0  # of a file, before its channels are taken to work
