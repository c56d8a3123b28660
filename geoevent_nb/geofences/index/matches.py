"""The set of fences that each row of a batch matches."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Matches:
    """The fences that each row matches.

    Row `i` matches set `codes[i]`, and set `s` is `fences[offsets[s]:offsets[s + 1]]`, ascending.

    Most rows share a few sets, so work is done once a set and not once a row. Only set 0 is empty. Rows with
    equal codes have equal sets; the reverse holds only after `distinct`.
    """

    codes: np.ndarray
    offsets: np.ndarray
    fences: np.ndarray

    @classmethod
    def from_pairs(cls, rows: np.ndarray, fences: np.ndarray, length: int) -> "Matches":
        """From (row, fence) pairs that are sorted by row, then fence."""
        is_first = np.ones(len(rows), bool)
        np.not_equal(rows[1:], rows[:-1], out=is_first[1:])
        starts = is_first.nonzero()[0]
        codes = np.zeros(length, np.intp)
        codes[rows[starts]] = np.arange(1, len(starts) + 1)
        return cls(codes, np.concatenate([[0], starts, [len(rows)]]), fences)

    @classmethod
    def everything(cls, fence_count: int) -> "Matches":
        """One row that matches every fence."""
        return cls.from_pairs(np.zeros(fence_count, np.intp), np.arange(fence_count), 1)

    @property
    def sizes(self) -> np.ndarray:
        """The number of fences in each set."""
        return np.diff(self.offsets)

    def counts(self) -> np.ndarray:
        """The number of fences that each row matches."""
        return self.sizes[self.codes]

    def of(self, row: int) -> tuple[int, ...]:
        """One row's fences."""
        code = self.codes[row]
        return tuple(self.fences[self.offsets[code] : self.offsets[code + 1]].tolist())

    def places(self, sets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(position in `sets`, position in `self.fences`) for every fence of the given sets, sorted."""
        starts = self.offsets[sets]
        return spread(self.offsets[1:][sets] - starts, starts)

    def members(self, sets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(position in `sets`, fence) for every fence of the given sets, sorted."""
        owners, places = self.places(sets)
        return owners, self.fences[places]

    def only(self, sets: np.ndarray, codes: np.ndarray) -> "Matches":
        """Keep only these sets, of which 0 must be the first. Each of `codes` is a row's index into `sets`."""
        offsets = np.append(0, np.cumsum(self.offsets[sets + 1] - self.offsets[sets]))
        return Matches(codes, offsets, self.members(sets)[1])

    def subset(self, codes: np.ndarray, set_count: int) -> "Matches":
        """`recoded`, for codes below `set_count`. Where sets outnumber rows, the unused ones are left out."""
        if set_count <= len(codes):
            return Matches(codes, self.offsets[: set_count + 1], self.fences[: self.offsets[set_count]])
        new_codes, used = pd.factorize(np.append(0, codes))
        return self.only(used, new_codes[1:])

    def recoded(self, codes: np.ndarray) -> "Matches":
        """The matches of other rows, given the number of each one's set."""
        return Matches(codes, self.offsets, self.fences)

    def where(self, rows: np.ndarray) -> "Matches":
        """The matches of the rows in a mask, and none for the rest."""
        return self.recoded(self.codes * rows)

    def adding(self, other: "Matches") -> tuple["Matches", np.ndarray]:
        """These matches with the sets of `other` as well, and the codes that its rows have among them."""
        offsets = np.concatenate([self.offsets, other.offsets[2:] + len(self.fences)])
        both = Matches(self.codes, offsets, np.concatenate([self.fences, other.fences]))
        return both, np.where(other.codes == 0, 0, other.codes + (len(self.offsets) - 2))

    def replacing(self, rows: np.ndarray, other: "Matches") -> "Matches":
        """Take the matches of `rows` from `other`. It writes to `self.codes`, so use only the result."""
        both, self.codes[rows] = self.adding(other)
        return both

    def minus(self, other_codes: np.ndarray) -> "Matches":
        """Each row's fences, without those of the set that `other_codes` gives for the row."""
        rows = np.flatnonzero((self.codes != other_codes) & (self.codes != 0))
        owners, fences = self.members(self.codes[rows])
        other_owners, other_fences = self.members(other_codes[rows])
        ours, theirs = owners << 32 | fences, np.append(other_owners << 32 | other_fences, -1)
        kept = theirs[np.searchsorted(theirs[:-1], ours)] != ours
        return Matches.from_pairs(rows[owners[kept]], fences[kept], len(self.codes))

    def complement(self, fence_count: int) -> "Matches":
        """The fences that each row does not match."""
        distinct = self.distinct()
        sets = np.arange(len(distinct.sizes))
        absent = np.ones((len(sets), fence_count), bool)
        absent[distinct.members(sets)] = False
        owners, fences = np.nonzero(absent)
        rest = Matches.from_pairs(owners, fences, len(sets))
        return rest.recoded(rest.codes[distinct.codes])

    def keeping(self, groups: np.ndarray, keep: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> "Matches":
        """Only the fences for which `keep(group of the row, fence)` holds."""
        codes, kinds = pd.factorize(groups << 32 | self.codes)
        owners, fences = self.members(kinds & 0xFFFFFFFF)
        kept = keep(kinds[owners] >> 32, fences)
        rest = Matches.from_pairs(owners[kept], fences[kept], len(kinds))
        return rest.recoded(rest.codes[codes])

    def distinct(self) -> "Matches":
        """The same matches, with each set stored once."""
        sizes = self.sizes
        identities = np.zeros(len(sizes), np.int64)
        longer, rank, issued = np.flatnonzero(sizes), 0, 1
        while len(longer):
            prefixes, found = pd.factorize(
                identities[longer] << 32 | self.fences[self.offsets[longer] + rank]
            )
            identities[longer] = prefixes + issued
            rank, issued = rank + 1, issued + len(found)
            longer = longer[sizes[longer] > rank]
        new_codes, found = pd.factorize(identities)
        examples = np.empty(len(found), np.intp)
        examples[new_codes] = np.arange(len(sizes))
        return self.only(examples, new_codes[self.codes])


def spread(counts: np.ndarray, starts: np.ndarray | int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Expand ranges: counts [2, 1] and starts [10, 20] give the owners [0, 0, 1] and the values [10, 11, 20]."""
    # Several times faster than np.repeat, where most counts are small.
    ends = np.cumsum(counts)
    owners = np.bincount(ends, minlength=1)[:-1].cumsum()
    return owners, np.arange(len(owners)) + (starts - ends + counts).take(owners)


def sorted_pairs(rows: np.ndarray, fences: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sort (row, fence) pairs by row, and then by fence."""
    packed = rows.astype(np.int64, copy=False) << 32 | fences
    if (packed[1:] < packed[:-1]).any():
        packed.sort()
    return packed >> 32, packed & 0xFFFFFFFF
