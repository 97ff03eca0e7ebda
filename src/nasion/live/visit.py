"""One person's visit: the evidence of who they are, and whether it is still they.

Each search of the gallery is another chance for a stranger. The n-th of a visit is therefore given
the share K / ((n + K − 1)(n + K)) of the false positive identification rate (FPIR). The shares
sum to 1, so the rate holds for a visit of any length, however its frames' errors are related.
Searches from afar are counted apart and share a quarter of it, so a walk up does not use it up.
"""

import math
from typing import NamedTuple

from nasion.errors import MixtureError
from nasion.gallery import Gallery, Identification
from nasion.recognition import Template

_K = 6  # The first K searches share half of the rate.
_FAR_SHARE = 0.25
_MOST_FRAMES, _HALF_LIFE_S = 10, 4.0
_LEAST_PRECISION = 0.5  # Of the best frame's. Poorer frames add more bias than they remove noise.

# Looks and searches come these shares of the visit's age apart, within these limits.
_LOOK_PACE, _SEARCH_PACE = 0.1, 0.2
_SOONEST_LOOK_S, _LATEST_LOOK_S, _LATEST_SEARCH_S = 0.06, 0.39, 0.99

# The false match probability up to which a frame is the visitor's: when the face has been followed
# smoothly, and after anything sudden. To keep a name it then needs a small share of the rate.
_SMOOTH, _SUDDEN, _NAMED_SHARE = 0.02, 1e-3, 0.01
_POOR_SHARE = 0.6  # Of the best frame's quality.
_SOUND_DOUBTS, _MOST_DOUBTS = 3, 9


class Look(NamedTuple):
    """One frame's template, and whether the face is turned well aside, or far from the camera."""

    time_s: float
    template: Template
    oblique: bool = False
    far: bool = False


class Searches:
    """The searches that have been made. Visits that may be one stranger's share them."""

    def __init__(self) -> None:
        self._counts = {False: 0, True: 0}

    def spend(self, far: bool) -> int:
        """Count a search, and give one over its share of the FPIR."""
        n = self._counts[far] = self._counts[far] + 1
        return math.ceil((n + _K - 1) * (n + _K) / _K / (_FAR_SHARE if far else 1 - _FAR_SHARE))


class Visit:
    """Frames of one person. Any that may be another's are kept apart, as doubts.

    Attributes:
        found: The answer of the last search, which is final once it has a name.
        fused: The fusion of the evidence.
    """

    def __init__(self, gallery: Gallery, looks: list[Look], searches: Searches) -> None:
        self._gallery, self._decision = gallery, gallery.recognizer.decision
        self.searches, self.began_s = searches, looks[0].time_s
        self.found: Identification | None = None
        self._evidence: list[Look] = []
        self._doubts: list[Look] = []
        self._looked_s, self._searched_s = looks[-1].time_s, -math.inf
        self._interrupted = False
        self._admit(looks)

    @property
    def name(self) -> str | None:
        return self.found.name if self.found else None

    @property
    def in_doubt(self) -> bool:
        """Whether somebody else may have taken the visitor's place."""
        return self._interrupted or bool(self._doubts)

    def interrupt(self) -> None:
        """Note that the face has changed suddenly, jumped or gone unseen."""
        self._interrupted = True

    def wants_look(self, time_s: float) -> bool:
        pace_s = _LATEST_LOOK_S if self.name else _LOOK_PACE * (time_s - self.began_s)
        wait_s = min(max(pace_s, _SOONEST_LOOK_S), _LATEST_LOOK_S)
        urgent = self._interrupted or (self._doubts and not self._doubts[-1].oblique)
        return bool(urgent) or time_s - self._looked_s >= wait_s

    def resembles(self, template: Template) -> bool:
        return self._chance(template, self.fused) <= _SMOOTH

    def see(self, look: Look) -> "Visit":
        """Take in a look. The result is this visit, or that of whoever has taken over from it."""
        self._looked_s = look.time_s
        if self._is_visitor(look.template):
            self._admit([look])
            return self
        if self._is_poor(look) and not self.in_doubt:
            return self  # It matches nobody, and nothing else speaks of a change.
        doubts = self._doubts = [*self._doubts[1 - _MOST_DOUBTS :], look]
        self._interrupted = False
        # A name shows that the last visitor was no stranger, so the next has the whole rate.
        if self.name and len(doubts) == 1:
            self.searches = Searches()
        own, fused = self._one_persons(doubts)
        if len(own) > 1 and self._is_visitor(fused):
            self._admit(own)
            return self
        found = self._identify(fused, look)
        if self.name and found.name == self.name:
            self._admit(own)
            return self
        sound = sum(not (doubt.far or self._is_poor(doubt)) for doubt in own)
        facing = sum(not (d.oblique or (d.far and not self.name)) for d in doubts)
        if not found.name and sound < _SOUND_DOUBTS and facing < _MOST_DOUBTS:
            return self
        alike = found.name and not self.name and self.resembles(fused)
        if alike and self._nearest(self.fused) == found.name:
            self._evidence, self.found = [], found  # The earlier frames were only poorer.
            self._admit(own)
            return self
        successor = Visit(self._gallery, own, self.searches)
        successor.found, successor._searched_s = found, look.time_s
        return successor

    def search(self, time_s: float) -> None:
        """Ask the gallery, if this frame has added to the evidence and a search is due."""
        wait_s = min(_SEARCH_PACE * (time_s - self.began_s), _LATEST_SEARCH_S)
        newest = self._evidence[-1]
        if not self.name and newest.time_s == time_s and time_s - self._searched_s >= wait_s:
            if self._searched_s < time_s:
                self.found = self._identify(self.fused, newest)
            self._searched_s = time_s

    def _identify(self, fused: Template, newest: Look) -> Identification:
        """A search. It names nobody whom the face that is in view now does not itself point to."""
        found = self._gallery.identify(fused, 1, looks=self.searches.spend(newest.far), log=False)
        if found.name and fused.frames > 1 and self._nearest(newest.template) != found.name:
            return Identification(None, [], found.quality)
        return found

    def _nearest(self, template: Template) -> str | None:
        candidates = self._gallery.identify(template, 1, log=False).candidates
        return candidates[0].name if candidates else None

    def _chance(self, first: Template, second: Template) -> float:
        return self._decision.compare(first, second).false_match_probability

    def _is_visitor(self, template: Template) -> bool:
        chance = self._chance(template, self.fused)
        if not self.in_doubt:
            return chance <= _SMOOTH
        if not self.name:
            return chance <= _SUDDEN
        return chance <= _NAMED_SHARE * self._decision.false_match_rate

    def _is_poor(self, look: Look) -> bool:
        best = max(own.template.quality for own in self._evidence)
        return look.oblique or look.template.quality < _POOR_SHARE * best

    def _admit(self, looks: list[Look]) -> None:
        """Add to the evidence, which keeps the newest frame and the best of the recent ones."""
        *earlier, newest = self._evidence + looks

        def worth(look: Look) -> float:
            precision = look.template.quality / (1.001 - look.template.quality)
            return precision * 0.5 ** ((newest.time_s - look.time_s) / _HALF_LIFE_S)

        least = _LEAST_PRECISION * max(map(worth, [*earlier, newest]))
        earlier = [look for look in earlier if worth(look) >= least]
        kept = [*sorted(earlier, key=worth)[1 - _MOST_FRAMES :], newest]
        self._evidence, self.fused = self._one_persons(kept)
        self._doubts, self._interrupted = [], False

    def _one_persons(self, looks: list[Look]) -> tuple[list[Look], Template]:
        """Those of the looks that show the person in the last, and their fusion."""
        try:
            fused = self._decision.fuse([look.template for look in looks])
        except MixtureError as error:
            [group] = (group for group in error.groups if len(looks) - 1 in group)
            if len(group) == len(looks):
                group = [len(looks) - 1]
            return self._one_persons([looks[position] for position in sorted(group)])
        if len(looks) - 1 in fused.left_out:
            return looks[-1:], looks[-1].template
        return [look for k, look in enumerate(looks) if k not in fused.left_out], fused
