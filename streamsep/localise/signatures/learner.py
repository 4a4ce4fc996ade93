"""Directions compete for the sound as it arrives, as in Sandmair, Zaib and Puente León (2010).

Here a direction is a place's signature. In a review the places learn from the remembered cues that they win. Then a
new one is tried, on the sound that they explain worst, and the judge says whether it is a place of its own. Reviews
come at once when the sound is surprising, and otherwise ever more seldom.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from streamsep.localise.signatures.cues import TILES, CueMaker, Cues
from streamsep.localise.signatures.evidence import Contest
from streamsep.localise.signatures.judge import Judge, trained_judge
from streamsep.localise.signatures.memory import Memory
from streamsep.localise.signatures.model import Fitter, Signatures, compete, in_context, score, won
from streamsep.localise.signatures.trials import grown, seeds, split
from streamsep.tuning import learner as tuning

_WHOLE_CUE = np.ones(TILES, np.float32)


@dataclass(eq=False)
class Place:
    """`confidence` is the probability that it is a source of sound, and that no other place is the same source.

    Once it is given up, its `heir` is the place that has its sound. If it was split from a `parent` after cues had
    been forgotten, those before the number `since` are still in the parent's name.
    """

    confidence: float
    heir: "Place | None" = None
    parent: "Place | None" = None
    since: int = 0

    @property
    def successor(self) -> "Place":
        """The last of its line."""
        return self.heir.successor if self.heir else self


class Learner:
    """Counts and learns places from an endless series of cues. It tells `forgetting` the rows that it will forget.

    Attributes:
        places: in order of appearance, one for each of the `signatures`.
        wanted: up to this many places are believed on little evidence.
        muted: the channels that it goes without. The signatures and the `memory` have only the others.
    """

    def __init__(
        self,
        maker: CueMaker,
        pace: tuning.Pace,
        forgetting: Callable[[np.ndarray], None] = lambda rows: None,
        judge: Judge = trained_judge,
    ) -> None:
        self._pace, self._least = pace, tuning.GIVEN_UP
        self.memory = Memory(maker.process(np.zeros((0, maker.channels), np.float32)))
        self._maker, self._whole, self.fitter = maker, self.memory, Fitter(maker, maker.channels)
        self.muted: tuple[int, ...] = ()
        self._forgetting, self._judge, self._rng = forgetting, judge, np.random.default_rng(0)
        self.places: list[Place] = []
        self.signatures, self.wanted = self.fitter.background[:0], 0
        self._doubts = deque[float](maxlen=tuning.LAST_REVIEWS)
        self._rivals, self._usual = self.fitter.background, np.full((1, TILES), tuning.LEAST_GAIN)
        self._heard = self._reviewed = self._changed = self._reviews = self._surprised_since = 0
        self._surprise, self._spare_trials = 0.0, tuning.SPARE_TRIALS

    @property
    def doubt(self) -> float:
        """The probability that some source has no place, by the trials that have failed since the last change."""
        return sum(self._doubts) / max(len(self._doubts), 1)

    def shares(self, cues: Cues) -> np.ndarray:
        """Each place's share (cues, places + 1, TILES) of some cues, and last the background's."""
        return compete(score(cues.points, self._rivals), cues.weights)

    def learn(self, cues: Cues) -> None:
        """Hear the next cues, and review if it is time."""
        whole, cues = cues, self._maker.without(cues, self.muted)
        scores, weights = score(cues.points, self._rivals), cues.weights
        shares = compete(scores, weights)
        labels = won(shares, weights)
        self.fitter.hear(cues.points)
        if len(spare := self.memory.spare(len(cues))):
            self._forgetting(spare)
        self.memory.add(cues, labels, spare)
        if self._whole is not self.memory:
            self._whole.add(whole, labels[:, :1], spare)
        self._heard += len(cues)

        # Page's (1954) cumulative sum, of the points that are explained far worse than their winner's usually are.
        usual, gains = self._usual[labels.argmax(axis=1)], np.einsum("nkt,nkt->n", shares, scores - scores[:, -1:])
        shortfalls = ((usual * weights).sum(axis=1) - gains / tuning.SURPRISING_SHARE) / usual.mean(axis=1)
        for number, shortfall in zip(cues.numbers.tolist(), shortfalls.tolist(), strict=True):
            self._surprised_since = self._surprised_since if self._surprise else number
            self._surprise = max(0.0, min(self._surprise + shortfall, 2 * tuning.SURPRISING_POINTS))
        self._spare_trials = min(self._spare_trials + len(cues) / tuning.CUES_PER_SPARE_TRIAL, tuning.SPARE_TRIALS)

        wait = (self._heard - self._changed) * self._pace.slowing * (1 - self.doubt) ** 2
        if self._surprise > tuning.SURPRISING_POINTS and self._spare_trials >= 1:
            self._surprise, self._spare_trials = 1.0, self._spare_trials - 1
            self.review(self.memory.cues.numbers >= max(self._surprised_since, cues.numbers[-1] - tuning.PHRASE_CUES))
        elif self._heard >= self._reviewed + min(max(wait, tuning.LEAST_WAIT_CUES), self._pace.longest_wait_cues):
            self._reviewed = self._heard
            self.review()

    def mute(self, channels: tuple[int, ...]) -> None:
        """Go without these channels, in what is remembered too. Each place is fitted anew to the cues that it has."""
        if channels == self.muted or not len(self.memory.cues):
            return
        shares, whole = self.shares(self.memory.cues)[:, :-1], self._whole.cues
        self._whole.labels = self._whole.labels[:, :1]
        cues, self.muted = self._maker.without(whole, channels), channels
        self.memory, self.fitter = Memory(cues[:0]), Fitter(self._maker, self._maker.channels - len(channels))
        self.memory.add(cues, self._whole.labels, np.zeros(0, np.intp))
        self.fitter.hear(self.memory.cues.points)
        self.fitter.renew_background()
        fitted = self.fitter.background[[0] * len(self.places)]
        for _ in range(tuning.GROWING_SWEEPS * bool(self.places)):
            fitted = self.fitter.fit(self.memory.cues.points, fitted, shares)
        self._adopt(self._contest(fitted))
        self._changed = self._heard

    def conclude(self) -> None:
        """With all the sound heard, review it until nothing changes, and then forget it."""
        if not len(self.memory.cues):
            return
        self._least = 0.5  # no more evidence will come
        self._settle()
        if len(self.memory.cues) == tuning.REMEMBERED_CUES:  # it takes many turns to show that a place is two
            for index in range(len(self.places)):
                self._adopt(self._tried(self._contest(self.signatures), None, index))
        self._forgetting(np.arange(len(self.memory.cues)))

    def _settle(self) -> None:
        quiet = 0
        for _ in range(tuning.MOST_LAST_REVIEWS):
            quiet = 0 if self.review() else quiet + 1
            is_clear = self.doubt < tuning.DOUBTFUL and len(self.memory.cues) == tuning.REMEMBERED_CUES
            if quiet >= max(tuning.LAST_REVIEWS // (1 + is_clear), 2 * len(self.places)):
                break

    def review(self, seed: np.ndarray | None = None) -> bool:
        """Returns whether a place came or went. The trial grows from the remembered cues `seed`, if there are such."""
        self.fitter.renew_background()
        self._reviews += 1
        contest, count = self._swept(self._contest(self.signatures)), len(self.places)
        turn, odd = divmod(self._reviews, 2)  # every place in turn, and between those the least sure
        confidences = [place.confidence for place in self.places]
        if count and (odd or min(confidences) < 1 - tuning.DOUBTFUL / 5):
            contest = self._questioned(contest, turn % count if odd else int(np.argmin(confidences)))
        if len(self.places) == count:
            halved = turn // 2 % count if count and seed is None and self._reviews % 4 == 3 else None
            contest = self._tried(contest, seed, halved)
        changed = len(self.places) != count
        if len(self.places) > tuning.MOST_PLACES:  # the one that has been silent longest makes way
            labels = won(contest.shares, self.memory.cues.weights)[:, :-1]
            contest = self._without(contest, int((self.memory.cues.numbers @ labels / labels.sum(axis=0)).argmin()))
        self._adopt(contest)
        if changed:
            self._changed = self._reviewed = self._heard
            self._doubts.clear()
        return changed

    def _questioned(self, contest: Contest, index: int) -> Contest:
        """Judge a place anew. Of two that share a source the smaller is to blame, or one that was only wanted."""
        rival = contest.rival(index, self.memory.cues)
        source, distinct, _ = self._judge(contest, self.memory.cues, index, rival)
        masses, place = won(contest.shares, self.memory.cues.weights).sum(axis=0), self.places[index]
        blamed = rival < len(self.places) and (masses[index] <= masses[rival] or place.confidence < tuning.GIVEN_UP)
        verdict = source * (distinct if blamed else 1)
        place.confidence = max(verdict, tuning.PATIENCE * place.confidence)
        if place.confidence >= self._least * self._eagerness(len(self.places)):
            return contest
        place.heir = self.places[rival] if rival < len(self.places) else None
        return self._without(contest, index)

    def _without(self, contest: Contest, index: int) -> Contest:
        kept = [k for k in range(len(self.places)) if k != index]
        del self.places[index]
        return self._swept(self._contest(contest.signatures[kept]))

    def _tried(self, contest: Contest, seed: np.ndarray | None, halved: int | None) -> Contest:
        """With one more place, if the judge admits it. That is a part of the place `halved`, or else a new one."""
        cues, new = self.memory.cues, len(self.places)
        if halves := None if halved is None else split(self.fitter, contest, cues, halved, self._rng):
            trial = self._contest(halves)
        else:
            tiles = seeds(contest, cues, self._rng, self._reviews) if seed is None else seed[:, None, None] * _WHOLE_CUE
            trial = self._contest(grown(self.fitter, contest, cues, tiles), contest)
        for sweeps in tuning.JOINT_SWEEPS:  # a doubtful trial gets more time
            for _ in range(sweeps):
                trial = self._swept(trial)
            rival = trial.rival(new, self.memory.cues)
            verdict = self._judge(trial, self.memory.cues, new, rival)
            if not tuning.DOUBTFUL < verdict.confidence < 1 - tuning.DOUBTFUL:
                break
        # A newcomer's first words cannot wait, and trial after trial that nearly passes is no chance.
        is_urgent = seed is not None or (len(self._doubts) > tuning.LAST_REVIEWS / 2 and self.doubt > tuning.SUSPICIOUS)
        least = (tuning.ADMITTED if is_urgent else self._pace.admitted) * self._eagerness(new + 1)
        # A trial that leaves its rival with nothing is the same place again.
        is_extra = not new or won(trial.shares, cues.weights)[:, [new, rival]].sum(axis=0).min() > tuning.HEARD_POINTS
        if (confidence := verdict.confidence if is_extra else 0.0) < least:
            self._doubts.append(1 - (1 - confidence) * (1 - verdict.missing))
            return contest
        self.places.append(Place(confidence))
        if halves and len(cues) == tuning.REMEMBERED_CUES:
            self.places[new].parent, self.places[new].since = self.places[rival], int(cues.numbers.max())
        if not new:
            return trial
        # If one place was two, it stays with the one that was heard first.
        order, weights = self.memory.cues.numbers.argsort(), self.memory.cues.weights
        had = won(contest.shares, weights)[order, rival]
        early = (had * (had.cumsum() < had.sum() / 2)) @ won(trial.shares, weights)[order]
        if early[new] > early[rival]:
            return self._contest(trial.signatures[[{rival: new, new: rival}.get(k, k) for k in range(new + 1)]])
        return trial

    def _eagerness(self, count: int) -> float:
        return tuning.WANTED_SHARE if count <= self.wanted else 1

    def _adopt(self, contest: Contest) -> None:
        weights, scores, shares = self.memory.cues.weights, contest.scores, contest.shares
        self.signatures, self._rivals = contest.signatures[:-1], contest.signatures
        self.memory.labels = won(shares, weights)
        gains = np.einsum("nkt,nkt->kt", shares, scores - scores[:, -1:])
        masses = np.einsum("nkt,nt->kt", shares, weights)
        gains[-1], masses[-1] = gains.sum(axis=0), masses.sum(axis=0)
        self._usual = np.maximum(gains / (masses + tuning.LEAST_POINTS), tuning.LEAST_GAIN)

    def _contest(self, signatures: Signatures, joining: Contest | None = None) -> Contest:
        scores = score(self.memory.cues.points, signatures if joining else signatures + self.fitter.background)
        if joining:
            signatures = joining.signatures[:-1] + signatures
            scores = np.concatenate([joining.scores[:, :-1], scores, joining.scores[:, -1:]], axis=1)
        return Contest(signatures + self.fitter.background, scores, compete(scores, self.memory.cues.weights))

    def _swept(self, contest: Contest) -> Contest:
        if len(contest.signatures) == 1:
            return contest
        cues = self.memory.cues
        shares = in_context(contest.scores, contest.shares, cues, self._pace.context_cues)[:, :-1]
        return self._contest(self.fitter.fit(cues.points, contest.signatures[:-1], shares))
