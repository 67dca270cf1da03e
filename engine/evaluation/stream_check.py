"""Refuses a model whose scores one sample at a time are not its scores in a batch."""

import numpy as np

from engine.evaluation.scoring import Scored
from engine.runtime.check import differing
from engine.runtime.scorer import Scorer, Scores

_FIRST, _HIGHEST, _RANDOM = 16, 16, 32
_WITH_STATE = 400


class WrongScores(Exception):
    """What would ship is not what was judged."""


def check_streaming(scorer: Scorer, scored: Scored, may_differ: float) -> None:
    """Streams the first windows, the strangest and some at random; with state, the start of a segment."""
    stream = Scorer(scorer.model, scorer.signals, scorer.window, state=scorer.state)
    if scorer.state is None:
        values, starts = np.concatenate(scored.windows), scored.part.window_starts(scorer.window)
        anywhere = np.random.default_rng(0).integers(len(values), size=_RANDOM)
        highest = np.argpartition(-values, min(_HIGHEST, len(values) - 1))[:_HIGHEST]
        chosen = np.unique([*range(min(_FIRST, len(values))), *highest, *anywhere])
        pieces = [scored.part.rows[start : start + scorer.window] for start in starts[chosen]]
        expected = values[chosen]
    else:
        longest = int(np.argmax([len(values) for values in scored.windows]))
        expected = scored.windows[longest][: scorer.settle + _WITH_STATE]
        pieces = [scored.part.segments[longest][: len(expected) + scorer.window - 1]]
    found = []
    for rows in pieces:
        found += [score for score in map(stream.step, rows) if score is not None]
        stream.end_segment()
    require_equal(np.array(found), expected, may_differ, "one sample at a time", "in a batch")


def require_equal(found: Scores, expected: Scores, may_differ: float, how: str, how_else: str) -> None:
    differ = differing(found, expected)
    # In a small sample, a share that is allowed may well turn up a few times over.
    if differ.sum() > (3 + may_differ * len(differ) if may_differ else 0):
        raise WrongScores(
            f"{differ.sum():,} of {len(differ):,} scores {how} differ from those {how_else}, such as "
            f"{found[differ][0]:.6g} against {expected[differ][0]:.6g}; a score may depend on its own window "
            "and the state only"
        )
