"""Who is who, from turns of real voices at made-up places and times."""

from functools import cache
from itertools import count

import numpy as np
import pytest
import soundfile

from streamsep.talkers.identity import Turn, identify
from streamsep.talkers.voice import voice_sums
from tests import scenes

TURN_SECONDS = 3.5


@cache
def sentences(name):
    voice, rate = soundfile.read(scenes.AUDIO / f"voices/{name}.flac", dtype="float32")
    return [voice_sums(part, rate) for part in np.array_split(voice, 4)]


def people(script, most=8, **options):
    """`script` has a word for each turn: the talker's initial and then their place. Returns each person's initials."""
    names, spoken, places = {"j": "john", "c": "cori", "l": "ljspeech"}, {}, {}
    counters = {initial: count() for initial in names}
    for number, (initial, place) in enumerate(script.split()):
        voice = sentences(names[initial])[next(counters[initial]) % 4]
        spoken[turn := Turn(place, number * TURN_SECONDS, (number + 1) * TURN_SECONDS, voice)] = initial
        places.setdefault(place, []).append(turn)
    found = identify(places.values(), most, **options)
    assert sorted(turn.start for person in found for turn in person.turns) == [turn.start for turn in spoken]
    return ["".join(sorted({spoken[turn] for turn in person.turns})) for person in found]


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        pytest.param("j1 c2 " * 8, ["j", "c"], id="nothing changes"),
        pytest.param("j1 c2 " * 4 + "j3 c2 " * 4, ["j", "c"], id="a new seat"),
        pytest.param("j1 c2 " * 4 + "j3 c2 " * 4 + "j1 c2 " * 4, ["j", "c"], id="and back"),
        pytest.param("j1 c2 " * 4 + "j3 c4 " * 4, ["j", "c"], id="a turned recorder"),
        pytest.param("j1 c2 " * 4 + "j2 c1 " * 4, ["j", "c"], id="swapped plugs"),
        pytest.param("j1 c2 " * 4 + "l1 c2 " * 4, ["j", "c", "l"], id="a guest in an old chair"),
        pytest.param("j1 c2 " * 4 + "l3 c2 " * 4, ["j", "c", "l"], id="a guest in a new one"),
        pytest.param(
            "j1 " * 30 + "j2 " * 6 + "j1 " * 3 + "j2 " * 6 + "j1 " * 30, ["j", "j"], id="a twin's two questions"
        ),
        pytest.param("j1 c3 l4 " * 2 + "j2 c3 l4 " * 2 + "j1 c3 l4", ["j", "c", "l", "j"], id="twins among four"),
        pytest.param("j1 j2 " * 8, ["j", "j"], id="twins in conversation"),
    ],
)
def test_people_are_followed(script, expected):
    assert people(script) == expected


def test_a_like_voice_is_not_taken_for_someone_who_has_only_paused():
    assert people("j1 j1 c2 j3") == ["j", "c", "j"]


def test_two_places_at_one_seat_are_one_person_only_if_the_voice_is():
    def one_seat(*places):
        return {*places} == {"1", "3"}

    assert people("j1 c2 j3 c2 " * 3, one_seat=one_seat) == ["j", "c"]
    assert people("j1 c2 l3 c2 " * 3, one_seat=one_seat) == ["j", "c", "l"]


def test_a_given_count_holds():
    assert people("j1 c2 " * 4 + "l1 c2 " * 4, most=2) == ["jl", "c"]
    assert people("j1 j1 c2 j3", most=2, is_exact=True) == ["j", "c"]
    assert people("j1 c2 " * 4 + "j3 c2 " * 4, most=3, is_exact=True) == ["j", "c", "j"]
