import numpy as np
import pytest

from streamsep.dsp.levels import OCTAVES, ceiling
from streamsep.results import Source
from streamsep.talkers.activity import ActivityMeter
from tests import scenes

RATE = scenes.RATE
TURNS = [[(0, 4), (9, 12)], [(3, 7)], [(8, 11)]]


def described(tracks, rate=RATE, block=None):
    meter = ActivityMeter(rate)
    for start in range(0, len(tracks), block or len(tracks)):
        meter.process(tracks[start : start + (block or len(tracks))])
    return meter.describe([Source(45, 0, 1)] * tracks.shape[1])


def covered(spans, margin=0.0):
    times = np.arange(0, 12, 0.01)
    return np.any([(times >= start - margin) & (times < end + margin) for start, end in spans], axis=0)


def separated(rate=RATE, seed=0, gains=(1, 1, 1), leak_db=-25):
    tracks = scenes.voices(3, 12, rate=rate, seed=seed, turns=TURNS) * gains
    tracks += 10 ** (leak_db / 20) * (tracks.sum(axis=1, keepdims=True) - tracks)
    tracks += 0.003 * tracks.std() * np.random.default_rng(seed).standard_normal(tracks.shape)
    return (tracks * 0.5 / np.abs(tracks).max()).astype(np.float32)


@pytest.mark.parametrize(
    ("rate", "seed", "gains", "leak_db"),
    [(8000, 0, (1, 1, 1), -25), (48000, 1, (1, 1, 1), -20), (16000, 2, (1, 0.178, 1), -30)],
)
def test_turns_are_found_and_leakage_is_not(rate, seed, gains, leak_db):
    for source, turns in zip(described(separated(rate, seed, gains, leak_db), rate), TURNS, strict=True):
        assert covered(source.active)[covered(turns)].mean() > 0.75
        assert covered(source.active)[~covered(turns, 0.3)].mean() < 0.02


def test_the_level_is_that_while_speaking():
    tracks = separated()
    truth = 20 * np.log10(tracks[3 * RATE : 7 * RATE, 1].std())
    assert described(tracks)[1].level_db == pytest.approx(truth, abs=1.5)


@pytest.mark.parametrize(("block", "gain"), [(37, 1), (512, 2.0**-20), (50_001, 2.0**15)])
def test_neither_block_size_nor_level_matters(block, gain):
    tracks = separated(44100)
    for ours, whole in zip(described(tracks * gain, 44100, block), described(tracks, 44100), strict=True):
        assert ours.active == whole.active != ()
        assert ours.level_db == pytest.approx(whole.level_db + 20 * np.log10(gain))


@pytest.mark.parametrize("kind", ["silence", "offset", "hiss", "hum", "hiss switched on", "click"])
def test_what_is_not_speech_is_not_active(kind):
    hiss, times = 0.01 * np.random.default_rng(0).standard_normal(8 * RATE), np.arange(8 * RATE) / RATE
    track = {
        "silence": 0 * hiss,
        "offset": 0 * hiss + 0.3,
        "hiss": hiss * (times > 1),
        "hum": np.sin(2 * np.pi * 50 * times),
        "hiss switched on": hiss * np.where(times > 3, 10, 1),
        "click": hiss + (times == 4),
    }[kind]
    (source,) = described(track[:, None])
    assert source.active == ()
    if kind != "click":  # which the meter's sparse samples can miss, or weigh too much
        assert source.level_db == pytest.approx(20 * np.log10(max(track.std(), 1e-10)), abs=0.5)


def test_a_talker_silent_for_minutes_is_not_heard_in_the_leakage():
    tracks = scenes.voices(2, 150, turns=[[(0, 150)], [(0, 4), (145, 150)]])
    tracks[:, 1] += 0.1 * tracks[:, 0]
    assert all(end < 4.5 or start > 144.5 for start, end in described(tracks)[1].active)


def test_it_follows_a_stream_whose_talkers_join_late():
    tracks, meter = separated(), ActivityMeter(RATE)
    meter.process(tracks[: RATE // 2, :0])
    assert meter.speaking == meter.meter_db == meter.describe([]) == []
    meter.process(tracks[RATE // 2 : 2 * RATE, :1])
    meter.process(tracks[2 * RATE : 6 * RATE, :2])
    assert meter.speaking == [False, True] and meter.meter_db[1] > meter.meter_db[0] + 15
    sources = meter.describe([Source(45, 0, 1)] * 3)
    assert sources[1].active[0][0] == pytest.approx(3, abs=0.3) and sources[1].active[-1][1] <= 6
    assert sources[2].active == ()


def twin_turns(tracks):
    """Each talker's turn at the end of every frame, as (first, last + 1) frames of speech, said plainly."""
    power = tracks[: len(tracks) // 512 * 512 : 2].astype(float).reshape(-1, 256, tracks.shape[1]).var(axis=1)
    ages = np.subtract.outer(np.arange(len(power)), np.arange(len(power)))
    lingering = (np.tril(10.0 ** (-0.32 * ages.clip(0)))[..., None] * power).max(axis=1)
    for talker, own in enumerate(power.T):
        others, usual, turn, heard = np.delete(lingering, talker, axis=1).max(axis=1), 0.0, [], []
        for t, now in enumerate(own):
            floor = own[max(0, ((t + 1) // 23 - 1) * 23 - 1) : t + 1].min()
            sounding, rivals = now > 10**0.9 * floor and now > 10**-2.1 * others[t], now > 10**-0.3 * others[t]
            heard += [now] * bool(sounding and rivals)
            most = ceiling(np.bincount(np.frexp(heard)[1] + OCTAVES // 2, minlength=OCTAVES), 0.032)
            usual = min(usual, most)
            speech = sounding and now > usual * (10**-2.5 if rivals else 10**-0.9)
            if turn:
                leaps = speech and 10**-0.9 * now > own[turn].max() and turn[-1] - turn[0] >= 16
                if t - turn[-1] > 16 or (leaps and not (own[turn] > 10**-0.3 * others[turn]).any()):
                    turn = []
            if speech:
                turn.append(t)
                usual += (now <= most) * (0.032 / 0.15 if now > usual else rivals * 0.032 / 4) * (now - usual)
            yield (t, talker), (turn[0], turn[-1] + 1) if len(turn) >= 3 else None


def test_a_newcomer_inherits_no_turns_from_the_other_sounds():
    tracks, meter = separated(), ActivityMeter(RATE)
    meter.process(tracks[: 7 * RATE, :1], others=tracks[: 7 * RATE, 1])
    assert len(meter.turns) == len(meter.meter_db) == 1
    meter.process(tracks[7 * RATE :, [0, 2]], others=tracks[7 * RATE :, 1])
    assert meter.describe([Source(45, 0, 1)] * 2)[1].active[0][0] == pytest.approx(8, abs=0.3)


def test_the_kernel_follows_turns_as_its_twin_does():
    tracks, meter, found = separated(leak_db=-15), ActivityMeter(RATE), {}
    for t, frame in enumerate(tracks.reshape(-1, 512, 3)):
        meter.process(frame)
        found |= {(t, talker): turn for talker, turn in enumerate(meter.turns)}
    for (t, talker), frames in twin_turns(tracks):
        expected = frames and pytest.approx((max(0, frames[0] - 2) * 0.032, min(frames[1] + 3, t + 1) * 0.032))
        assert found[t, talker] == expected
