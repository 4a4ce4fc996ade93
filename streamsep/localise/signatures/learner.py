"""Directions compete for the sound as it arrives, as in Sandmair, Zaib and Puente León (2010).

Here a direction is a place's signature. In a review the places learn from the remembered cues that they win. Then a
new one is tried, on the sound that they explain worst, and the judge says whether it is a place of its own. Reviews
come at once when the sound is surprising, and otherwise ever more seldom.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from streamsep.localise.signatures.cues import TILES, Cues
from streamsep.localise.signatures.evidence import Contest
from streamsep.localise.signatures.judge import Judge, trained_judge
from streamsep.localise.signatures.memory import Memory, tile_weights
from streamsep.localise.signatures.model import Fitter, Signatures, compete, score, won
from streamsep.tuning import learner as tuning


@dataclass(eq=False)
class Place:
    """`confidence` is the probability that it is a source of sound, and that no other place is the same source.

    A place is given up under the confidence `least`. Its `heir` then has its sound, if that was a source's.
    """

    confidence: float
    least: float = tuning.GIVEN_UP
    heir: "Place | None" = None

    @property
    def successor(self) -> "Place":
        """The last of its line."""
        return self.heir.successor if self.heir else self


class Learner:
    """Counts and learns places from an endless series of cues. It tells `forgetting` the rows that it will forget.

    Attributes:
        places: in order of appearance, one for each of the `signatures`.
        wanted: up to this many places are believed on little evidence.
        doubt: the highest confidence of the trials that failed lately.
    """

    def __init__(
        self,
        hertz: np.ndarray,
        channels: int,
        forgetting: Callable[[np.ndarray], None] = lambda rows: None,
        judge: Judge = trained_judge,
    ) -> None:
        self.memory, self.fitter = Memory(channels), Fitter(hertz, channels)
        self._forgetting, self._judge, self._rng = forgetting, judge, np.random.default_rng(0)
        self.places: list[Place] = []
        self.signatures, self.doubt, self.wanted = self.fitter.background[:0], 0.0, 0
        self._rivals, self._usual = self.fitter.background, np.full((1, TILES), tuning.LEAST_GAIN)
        self._heard = self._reviewed = self._changed = self._reviews = self._surprised_since = 0
        self._surprise, self._spare_trials = 0.0, tuning.SPARE_TRIALS

    def shares(self, points: np.ndarray) -> np.ndarray:
        """Each place's share (cues, places + 1, TILES) of some cues, and last the background's."""
        return compete(score(points, self._rivals), tile_weights(points))

    def learn(self, cues: Cues) -> None:
        """Hear the next cues, and review if it is time."""
        scores, weights = score(cues.points, self._rivals), tile_weights(cues.points)
        shares = compete(scores, weights)
        labels = won(shares, weights)
        self.fitter.hear(cues.points)
        if len(spare := self.memory.spare(len(cues))):
            self._forgetting(spare)
        self.memory.add(cues, labels, spare)
        self._heard += len(cues)

        # Page's (1954) cumulative sum, of the points that are explained far worse than their winner's usually are.
        usual, gains = self._usual[labels.argmax(axis=1)], np.einsum("nkt,nkt->n", shares, scores - scores[:, -1:])
        shortfalls = ((usual * weights).sum(axis=1) - gains / tuning.SURPRISING_SHARE) / usual.mean(axis=1)
        for number, shortfall in zip(cues.numbers.tolist(), shortfalls.tolist(), strict=True):
            self._surprised_since = self._surprised_since if self._surprise else number
            self._surprise = max(0.0, min(self._surprise + shortfall, 2 * tuning.SURPRISING_POINTS))
        self._spare_trials = min(self._spare_trials + len(cues) / tuning.CUES_PER_SPARE_TRIAL, tuning.SPARE_TRIALS)

        if self._surprise > tuning.SURPRISING_POINTS and self._spare_trials >= 1:
            self._surprise, self._spare_trials = 1.0, self._spare_trials - 1
            self.review(self.memory.numbers >= max(self._surprised_since, cues.numbers[-1] - max(tuning.SEED_CUES)))
        elif self._heard >= self._reviewed + np.clip(
            (self._heard - self._changed) * tuning.SLOWING, *tuning.REVIEW_CUES
        ):
            self._reviewed = self._heard
            self.review()

    def conclude(self) -> None:
        """With all the sound heard, review it until nothing changes, and then forget it."""
        quiet, self.doubt = 0, 0.0
        if not len(self.memory):
            return
        for _ in range(tuning.MOST_LAST_REVIEWS):
            quiet = 0 if self.review() else quiet + 1
            if quiet >= max(tuning.LAST_REVIEWS, 2 * len(self.places)):
                break
        self._forgetting(np.arange(len(self.memory)))

    def review(self, seed: np.ndarray | None = None) -> bool:
        """Returns whether a place came or went. The trial grows from the remembered cues `seed`, if there are such."""
        self.fitter.renew_background()
        self._reviews += 1
        contest, count = self._swept(self._contest(self.signatures)), len(self.places)
        if self.places:
            turn, odd = divmod(self._reviews, 2)
            contest = self._questioned(contest, turn % count if odd else np.argmin([p.confidence for p in self.places]))
        if len(self.places) == count < tuning.MOST_PLACES:
            contest = self._tried(contest, seed)
        self._adopt(contest)
        if changed := len(self.places) != count:
            self._changed, self._reviewed, self.doubt = self._heard, self._heard, 0.0
        return changed

    def _questioned(self, contest: Contest, index: int) -> Contest:
        """Judge a place anew. Of two that share a source, the smaller is to blame."""
        rival = contest.rival(index, self.memory)
        source, distinct = self._judge(contest, self.memory, index, rival)
        masses, place = won(contest.shares, self.memory.weights).sum(axis=0), self.places[index]
        blamed = rival < len(self.places) and masses[index] <= masses[rival]
        verdict = source * (distinct if blamed else 1)
        place.confidence = max(verdict, tuning.PATIENCE * place.confidence)
        if place.confidence >= place.least * self._eagerness(len(self.places)):
            return contest
        place.heir = self.places[rival] if blamed and source > distinct else None
        del self.places[index]
        return self._swept(self._contest(contest.signatures[[k for k in range(len(masses) - 1) if k != index]]))

    def _tried(self, contest: Contest, seed: np.ndarray | None) -> Contest:
        trial, new = self._contest(self._candidate(contest, seed), contest), len(self.places)
        for _ in range(tuning.JOINT_SWEEPS):
            trial = self._swept(trial)
        rival = trial.rival(new, self.memory)
        source, distinct = self._judge(trial, self.memory, new, rival)
        if source * distinct < tuning.ADMITTED * self._eagerness(len(self.places) + 1):
            self.doubt = max(tuning.DOUBT_KEPT * self.doubt, source * distinct)
            return contest
        self.places.append(Place(source * distinct))
        if not new:
            return trial
        # If one place was two, it stays with the one that was heard first.
        order, weights = self.memory.numbers.argsort(), self.memory.weights
        had = won(contest.shares, weights)[order, rival]
        early = (had * (had.cumsum() < had.sum() / 2)) @ won(trial.shares, weights)[order]
        if early[new] > early[rival]:
            return self._contest(trial.signatures[[{rival: new, new: rival}.get(k, k) for k in range(new + 1)]])
        return trial

    def _candidate(self, contest: Contest, seed: np.ndarray | None) -> Signatures:
        """The best of a few signatures, each grown from some cues against the places as they stand."""
        memory, weights = self.memory, self.memory.weights
        held = np.einsum("nkt,nkt->nt", contest.shares, contest.scores)
        if seed is None:
            totals = weights.sum(axis=1, dtype=float)
            explained = (held - contest.scores[:, -1]).sum(axis=1) / totals
            odds = totals * np.exp(-tuning.CURIOSITY * explained.argsort().argsort() / len(totals))
            middles = memory.numbers[self._rng.choice(len(odds), tuning.SEEDS, p=odds / odds.sum())]
            length = tuning.SEED_CUES[self._reviews % len(tuning.SEED_CUES)]
            seed = abs(memory.numbers[:, None] - middles) < length / 2
        seed = seed.reshape(len(memory), -1)
        shares, grown = seed[..., None] * np.ones(TILES, np.float32), self.fitter.background[[0] * seed.shape[1]]
        for sweep in range(tuning.GROWING_SWEEPS):
            grown = self.fitter.fit(memory.points, grown, shares)
            margins = score(memory.points, grown) - held[:, None]
            pairs = np.stack([margins, np.zeros_like(margins)], axis=2).reshape(-1, 2, TILES)
            shares = compete(pairs, weights.repeat(len(grown), axis=0))[:, 0].reshape(margins.shape)
            if sweep == tuning.CHOSEN_AT:
                best = [int((np.einsum("nkt,nkt->nk", shares, margins) * ~seed).sum(axis=0).argmax())]
                grown, shares = grown[best], shares[:, best]
        return self.fitter.fit(memory.points, grown, shares)

    def _eagerness(self, count: int) -> float:
        return tuning.WANTED_SHARE if count <= self.wanted else 1

    def _adopt(self, contest: Contest) -> None:
        weights, scores, shares = self.memory.weights, contest.scores, contest.shares
        self.signatures, self._rivals = contest.signatures[:-1], contest.signatures
        self.memory.labels = won(shares, weights)
        gains = np.einsum("nkt,nkt->kt", shares, scores - scores[:, -1:])
        masses = np.einsum("nkt,nt->kt", shares, weights)
        gains[-1], masses[-1] = gains.sum(axis=0), masses.sum(axis=0)
        self._usual = np.maximum(gains / (masses + tuning.LEAST_POINTS), tuning.LEAST_GAIN)

    def _contest(self, signatures: Signatures, joining: Contest | None = None) -> Contest:
        scores = score(self.memory.points, signatures if joining else signatures + self.fitter.background)
        if joining:
            signatures = joining.signatures[:-1] + signatures
            scores = np.concatenate([joining.scores[:, :-1], scores, joining.scores[:, -1:]], axis=1)
        return Contest(signatures + self.fitter.background, scores, compete(scores, self.memory.weights))

    def _swept(self, contest: Contest) -> Contest:
        if len(contest.signatures) == 1:
            return contest
        return self._contest(self.fitter.fit(self.memory.points, contest.signatures[:-1], contest.shares[:, :-1]))
