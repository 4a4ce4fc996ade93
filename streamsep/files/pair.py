"""Two mono files as the two microphones of one recording."""

from dataclasses import dataclass

from streamsep.errors import InputError
from streamsep.files.alignment import find_alignment
from streamsep.files.views import delayed, resampled, stacked
from streamsep.results import Progress, Recording

_LONGEST_FLIGHT_SECONDS = 0.012  # sound crosses 4 m; any lag below this may be the talker's own
# How much better a drift must explain the lags than none. A talker who leans away mimics a little of it,
# and files of one length almost always come from one recorder.
_GAIN_TO_BELIEVE, _GAIN_TO_BELIEVE_AT_ONE_LENGTH = 1.15, 2.0
_LEAST_SLIP_SECONDS, _LEAST_SLIP_AT_ONE_LENGTH_SECONDS = 0.0001, 0.0005


@dataclass(frozen=True)
class Pair:
    """`offset` is how many seconds after the first the second recorder started, negative if before.

    `drift_ppm` is how much faster its clock runs. Both are 0 when the files were left untouched.
    """

    recording: Recording
    offset: float = 0.0
    drift_ppm: float = 0.0
    warnings: tuple[str, ...] = ()


def join(first: Recording, second: Recording, progress: Progress) -> Pair:
    """The result starts with whichever recorder started first, keeps its clock, and lasts until both have ended."""
    found = find_alignment(first, second, progress)
    one_length = first.rate == second.rate and first.seconds == second.seconds
    if found is None:
        if not one_length:
            raise InputError(
                "The two files share no sound, so they cannot be lined up. "
                "--pair needs two microphones that heard the same talk."
            )
        warning = "The two files share too little sound to check their timing, so they were taken as they are."
        return Pair(stacked([first, second]), warnings=(warning,))

    may_be_one_recorder = one_length and abs(found.lag_without_drift) < _LONGEST_FLIGHT_SECONDS
    least_gain, least_slip = (
        (_GAIN_TO_BELIEVE_AT_ONE_LENGTH, _LEAST_SLIP_AT_ONE_LENGTH_SECONDS)
        if may_be_one_recorder
        else (_GAIN_TO_BELIEVE, _LEAST_SLIP_SECONDS)
    )
    shared_seconds = min(first.seconds or float("inf"), second.seconds or float("inf"))
    lag, drift = found.lag, found.drift
    if found.gain < least_gain or abs(drift) * shared_seconds < least_slip:
        lag, drift = found.lag_without_drift, 0.0
        if abs(lag) < _LONGEST_FLIGHT_SECONDS:
            lag = 0.0

    rate, offset = max(first.rate, second.rate), -lag / (1 + drift) + 0.0
    if offset >= 0:
        first = resampled(first, rate)
        second = delayed(resampled(second, rate, stretch=1 / (1 + drift)), round(offset * rate))
    else:
        first = delayed(resampled(first, rate, stretch=1 + drift), round(lag * rate))
        second = resampled(second, rate)
    return Pair(stacked([first, second]), offset, drift * 1e6)
