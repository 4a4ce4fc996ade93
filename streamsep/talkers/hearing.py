"""What one of a stream's places has said so far: enough to tell whether it is a person, and who."""

from collections import deque

import numpy as np

from streamsep.dsp.levels import ratio
from streamsep.localise.locator import Locator, Place
from streamsep.results import Audio
from streamsep.talkers.speech import person_log_odds
from streamsep.tuning import talkers as tuning
from streamsep.tuning.speech import MASKED_DB


class Hearing:
    """Follows one of a `locator`'s places.

    Attributes:
        count: how many cues it has won, and `numbers` are those of the latest.
        is_person: this is final once it is true after some seconds of speech.
    """

    def __init__(self, rate: int, locator: Locator, place: Place) -> None:
        self._rate, self._locator, self._place = rate, locator, place
        self._clip = deque[Audio](maxlen=tuning.CLIP_CUES)
        self.numbers = deque[int](maxlen=tuning.CLIP_CUES)
        self._track, self._lead = deque[Audio](), deque[Audio]()
        self.count, self.is_person, self._seen = 0, False, -1
        self._due, self._odds = float(tuning.FIRST_CLIP_CUES), 0.0

    @property
    def last(self) -> int:
        return self.numbers[-1] if self.numbers else -1

    @property
    def turn_start(self) -> int:
        """The first of the latest cues that follow each other with no long pause."""
        pauses = np.flatnonzero(np.diff(self.numbers) * self._locator.listener.cue_seconds > tuning.PAUSE_SECONDS)
        return self.numbers[pauses[-1] + 1 if len(pauses) else 0]

    @property
    def voice(self) -> Audio:
        """The mixture (samples,) in the latest cues that it won."""
        return np.concatenate([np.zeros(1, np.float32), *self._clip])

    def catch_up(self, images: Audio) -> bool:
        """Take the next hop of all the places' images. Returns whether it has said enough to be judged anew."""
        locator, recent = self._locator, self._locator.listener.recent
        index, oldest = locator.places.index(self._place), locator.listener.maker.made - len(recent)
        channel, shares = locator.layout.sources[index].channel, dict[int, float]()
        if self._seen != (learnt := locator.lesson):
            self._seen, shares = learnt, locator.won_since(index, max(self.last + 1, oldest))
        if self._on_trial:
            if shares and not self._track:  # its first sound came before it had a class in the filter
                for number in range(max(min(shares) - tuning.LEAD_CUES, oldest), oldest + len(recent)):
                    alone = shares.get(number, 0) > tuning.ALONE_SHARE
                    self._track.append(recent[number - oldest][:, channel] * (1 if alone else ratio(MASKED_DB / 2)))
            elif self._track:
                self._follow(images[index, channel].copy(), oldest + len(recent) - max([self.last, *shares]))
        for number in shares:
            self._clip.append(recent[number - oldest][:, channel])
            self.numbers.append(number)
            self.count += 1
        if self.count < self._due:
            return False
        self._due = min(self.count * tuning.CLIP_GROWTH + 1, self.count + tuning.CLIP_CUES)
        if self._on_trial:
            self._judge()
        return True

    def _follow(self, hop: Audio, silent_cues: int) -> None:
        """Keep its track around the cues that it wins. The rest of it is what leaks from the others."""
        self._lead.append(hop)
        if silent_cues <= tuning.LEAD_CUES:
            self._track += self._lead
            self._lead.clear()
        elif len(self._lead) * len(hop) > 2 * tuning.LEAD_CUES * self._locator.listener.maker.hop:
            self._lead.popleft()
        while len(self._track) * len(hop) > tuning.TRACK_SECONDS * self._rate:
            self._track.popleft()

    @property
    def _on_trial(self) -> bool:
        return not self.is_person or self.count < tuning.CLIP_CUES

    def _judge(self) -> None:
        """A wait costs first words, so even odds give a track. It takes long odds to lose it again."""
        # Its speech is too short for the usual test of a knock, but the cues that it won show how loud it is.
        most = np.quantile(np.var(self._clip, axis=1), 0.75) * ratio(tuning.KNOCK_DB)
        track, starts = np.concatenate(self._track), np.cumsum([0, *map(len, self._track)])
        lengths = np.diff(starts)
        means, squares = (np.add.reduceat(values, starts[:-1]) / lengths for values in (track, track * track))
        track *= (squares - means**2 <= most).repeat(lengths)
        odds = np.clip(person_log_odds(track, self._rate), -tuning.MOST_ODDS, tuning.MOST_ODDS)
        # One verdict does not outweigh all before it: a tune's place wins a newcomer's words until they have their own.
        settled = self.count >= tuning.HANDOVER_CUES  # the first sound may be only a breath
        self._odds += (odds - self._odds) / (tuning.POOLED_VERDICTS if settled else 1)
        if self.is_person:
            self.is_person = bool(not settled or self._odds > tuning.SURE_OTHER)
        else:
            self.is_person = bool(min(odds, self._odds) > 0)
