"""How far a request has come. The app imports this, so it stays light."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    """`done` includes the `failed`. `message` is a line worth keeping, or empty."""

    done: int
    total: int
    failed: int
    left_s: float
    activity: str = ""
    message: str = ""
