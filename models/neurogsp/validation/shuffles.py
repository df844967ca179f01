"""Shuffled labels that are as likely as the true ones if the features say nothing."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from neurogsp.arrays import Ints
from neurogsp.cohort import Cohort
from neurogsp.validation.parts import Stream
from neurogsp.validation.splits import group_codes, rows_by_group_and_class

_PROBES = 32


def site_blocks(cohort: Cohort, within_site: bool) -> Ints:
    """Each row's site as a number, or all zeros. Unknown sites count as one more site."""
    if cohort.context.site is None or not within_site:
        return np.zeros(len(cohort.y), dtype=np.int64)
    return np.unique(cohort.context.site, return_inverse=True)[1]


def shuffled_labels(cohort: Cohort, seed: int, indices: range) -> Ints:
    """(B, n) shuffles within site, counted from 0, for a statistic that needs no folds."""
    shuffles = Shuffles(cohort.y, site_blocks(cohort, within_site=True), cohort.groups, seed)
    return shuffles.labels(range(indices.start + 1, indices.stop + 1))


@dataclass(frozen=True)
class Shuffles:
    """Labels move only between rows of one block, and a group's labels move together.

    Where every group has one label (repeat scans), groups swap labels. Otherwise (families),
    groups of the same size swap their sets of labels, which are then shuffled inside each group.
    """

    y: Ints
    blocks: Ints
    groups: Ints | None
    seed: int

    def labels(self, numbers: range) -> Ints:
        """(B, n). Number 0 is the true labels; any other depends only on itself and the seed."""
        n, rng = len(self.y), Stream.SHUFFLES.rng(self.seed)
        assert isinstance(rng.bit_generator, np.random.PCG64)
        rng.bit_generator.advance(numbers.start * 2 * n)  # A double takes one step.
        group_keys, row_keys = np.moveaxis(rng.random((len(numbers), 2, n)), 1, 0)
        codes, kinds = self._codes, self._kinds
        if self._one_label_a_group:
            label = self.y[np.unique(codes, return_index=True)[1]]
            order = np.argsort(kinds + group_keys[:, : len(kinds)] / 2, axis=1)
            moved = np.empty(order.shape, dtype=np.int64)
            moved[:, np.argsort(kinds, kind="stable")] = label[order]
            labels = moved[:, codes]
        else:
            order = np.lexsort(
                (self.blocks + row_keys / 2, kinds[codes] + group_keys[:, codes] / 2)
            )
            labels = np.empty(order.shape, dtype=np.int64)
            labels[:, np.lexsort((self.blocks, codes, kinds[codes]))] = self.y[order]
        if numbers.start == 0:
            labels[0] = self.y
        return np.ascontiguousarray(labels)

    def change_anything(self) -> bool:
        return bool((self.labels(range(_PROBES)) != self.y).any())

    @property
    def unit(self) -> str:
        return "subjects" if self._codes.max() + 1 == len(self.y) else "whole groups"

    @cached_property
    def _codes(self) -> Ints:
        return group_codes(self.groups, len(self.y))

    @cached_property
    def _one_label_a_group(self) -> bool:
        return bool((np.count_nonzero(rows_by_group_and_class(self.y, self._codes), 1) == 1).all())

    @cached_property
    def _kinds(self) -> Ints:
        """Groups of one kind can swap labels."""
        if self._codes.max() + 1 == len(self.y):
            return self.blocks[np.argsort(self._codes)]
        rows_in_block = rows_by_group_and_class(self.blocks, self._codes)
        layout = rows_in_block > 0 if self._one_label_a_group else rows_in_block
        return np.unique(layout, axis=0, return_inverse=True)[1].ravel()
