"""The numbers of a live run: the sound card, keeping up, playing, events and stopping."""

# The input.
BLOCK_SECONDS = 0.032  # when nobody waits for the sound: each block has a fixed cost in CPU
LEAST_BLOCK_SECONDS = 0.008  # when somebody does
SAFE_BUFFER_SECONDS = 0.4  # the device rides out a callback this late, as while libraries load
QUEUE_SECONDS = 30.0  # outlasts a disk that spins up; past this the oldest sound is dropped

# Patience.
WAIT_SECONDS = 0.1  # between looks at whatever is awaited, and redraws: a person takes this for at once
OPEN_SECONDS = 10.0  # a Bluetooth device or a cold audio server can take several
FIRST_SOUND_SECONDS = 6.0  # an idle audio server can take two seconds to wake
FROZEN_SECONDS = 3.0  # a working device sends a block every few hundredths of a second
CLOSE_SECONDS = 1.0  # the recording is safe by then, so nothing is gained by waiting
GRACE_SECONDS = 5.0  # from a stop signal to the exit: enough to separate the longest backlog

# Sound that an audio server drops unsaid shows as lateness that stays steady from one stretch to the next.
STEADY_SECONDS, STEADY_JITTER_SECONDS = 1.0, 0.03
LEAST_LOSS_SECONDS = 0.1  # far more than clocks drift, or a server re-buffers, in one steady stretch

# Keeping up.
MAX_LAG_SECONDS = 2.0  # a shorter backlog is worked off; a longer one is passed over
LAST_BACKLOG_SECONDS = 10.0  # of what came while the separation loaded, this much is still worked off at a stop
STEP_SECONDS = 0.1  # the most that is separated between looks at the input, and so the grain of events

# Telling.
LOOK_SECONDS = 0.03  # between looks at the talkers: the activity meter learns nothing new sooner
LOAD_SECONDS = 1.0  # the CPU's load is a mean over this long, which is steady enough to read
MOST_UNREAD_EVENTS = 10_000  # hours of them, should the terminal stop reading

HINDSIGHT_SECONDS = 5.0  # are separated again for a newcomer's first words

# In a pipe, sound of no track is kept if it is this near the loudest speech of about this time. It is faded in.
STRAY_DB, STRAY_MEMORY_SECONDS, STRAY_FADE_SECONDS = -22.0, 20.0, 0.004

# Playing.
CUSHION_SECONDS = 0.03  # gathered before playing, as a block that completes a frame takes longer to separate
MAX_QUEUED_SECONDS = 0.3  # more is an old stall, or two clocks drifting apart, and is dropped

# A move is told when it is plainly more than the estimate's wander, and a walk once a second at most.
MOVE_DEGREES, MOVE_DELAY_SECONDS = 5.0, 50e-6
MOVE_SHARE = 0.1  # of the delay: wide microphones give large delays, which wander further
MOVE_SECONDS = 1.0
