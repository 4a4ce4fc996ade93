"""What one of a stream's places has said so far: enough to tell whether it is a person, and who."""

from collections import deque

import numpy as np
from scipy.special import expit

from streamsep.dsp.levels import ratio
from streamsep.localise.locator import Locator, Place
from streamsep.results import Audio
from streamsep.talkers.identity import Turn
from streamsep.talkers.speech import person_log_odds
from streamsep.talkers.voice import voice_sums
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
        self._powers, self._alone = deque[float](maxlen=tuning.CLIP_CUES), dict[int, Audio]()
        self.numbers = deque[int](maxlen=tuning.CLIP_CUES)
        self._track, self._lead = deque[tuple[int, Audio]](), deque[tuple[int, Audio]]()  # by cue number
        self.count, self.is_person, self._seen = 0, False, -1
        self._due, self._odds = float(tuning.FIRST_CLIP_CUES), 0.0

    @property
    def last(self) -> int:
        return self.numbers[-1] if self.numbers else -1

    @property
    def humanity(self) -> float:
        """The probability that it is a person."""
        return float(expit(self._odds) / expit(tuning.MOST_ODDS))

    @property
    def seems_other(self) -> bool:
        """Whether it is likelier to be some other sound. It may count as a person still, so that no word is lost."""
        return self._odds < tuning.SURE_OTHER

    @property
    def turn_start(self) -> int:
        """The first of the latest cues that follow each other with no long pause."""
        pauses = np.flatnonzero(np.diff(self.numbers) * self._locator.listener.cue_seconds > tuning.PAUSE_SECONDS)
        return self.numbers[pauses[-1] + 1 if len(pauses) else 0]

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
                    gain = 1 if alone else ratio(MASKED_DB / 2)
                    self._track.append((number, recent[number - oldest][:, channel] * gain))
            elif self._track:
                self._follow(images[index, channel].copy(), oldest + len(recent), max([self.last, *shares]))
        for number, share in shares.items():
            self._powers.append(float((sound := recent[number - oldest][:, channel]).var()))
            if share > tuning.ALONE_SHARE:
                self._alone[number] = sound
            self.numbers.append(number)
            self.count += 1
        if self.count < self._due:
            return False
        self._due = min(self.count * tuning.CLIP_GROWTH + 1, self.count + tuning.CLIP_CUES)
        if self._on_trial:
            self._judge()
        return True

    def ended_turn(self) -> Turn[Place] | None:
        """The turn that is now complete, if one is."""
        listener = self._locator.listener
        is_over = self._alone and listener.maker.made > max(self._alone) + tuning.HANDOVER_CUES
        if not is_over and len(self._alone) < tuning.VOICE_CUES:
            return None
        cues, self._alone = self._alone, {}
        if len(cues) < tuning.LEAST_TURN_CUES:
            return None
        voice = voice_sums(np.concatenate([*cues.values()]), self._rate)
        return Turn(self._place, min(cues) * listener.cue_seconds, (max(cues) + 1) * listener.cue_seconds, voice)

    def _follow(self, hop: Audio, now: int, last_won: int) -> None:
        """Keep its track around the cues that it wins. The rest of it is what leaks from the others."""
        self._lead.append((now, hop))
        if now - last_won <= tuning.LEAD_CUES:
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
        """A wait costs first words, so at first a doubtful place gets a track, and keeps it for a word."""
        # Its speech is too short for the usual test of a knock, but the cues that it won show how loud it is.
        most = np.sort(self._powers)[-min(tuning.KNOCK_CUES, len(self._powers) // 4 + 1)] * ratio(tuning.KNOCK_DB)
        # A tune's place wins a newcomer's first words, until they have a place of their own.
        won = [*self._locator.won_since(self._locator.places.index(self._place), self._track[0][0])]
        near = {
            number + step for number in won or self.numbers for step in range(-tuning.LEAD_CUES, tuning.LEAD_CUES + 1)
        }
        hops = [hop for number, hop in self._track if number in near] or [hop for _, hop in self._track]
        track, starts = np.concatenate(hops), np.cumsum([0, *map(len, hops)])
        lengths = np.diff(starts)
        means, squares = (np.add.reduceat(values, starts[:-1]) / lengths for values in (track, track * track))
        track *= (squares - means**2 <= most).repeat(lengths)
        odds = np.clip(person_log_odds(track, self._rate), -tuning.MOST_ODDS, tuning.MOST_ODDS)
        settled = self.count >= tuning.HANDOVER_CUES  # the first sound may be only a breath
        self._odds += (odds - self._odds) / (tuning.POOLED_VERDICTS if settled else 1)
        if self.is_person:
            least = tuning.SURE_OTHER if self.count >= tuning.VOICE_CUES else tuning.MAYBE_PERSON
            self.is_person = bool(self.count < tuning.LEAST_TURN_CUES or self._odds > least)
        else:
            self.is_person = bool(min(odds, self._odds) > (tuning.SURE_PERSON if settled else tuning.MAYBE_PERSON))
