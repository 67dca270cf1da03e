"""How far a request has come. The app imports this, so it stays light."""

from dataclasses import dataclass

from engine import text


@dataclass(frozen=True)
class Progress:
    """`done` includes the `failed`. `message` is a line worth keeping, or empty."""

    done: int
    total: int
    failed: int
    left_s: float
    activity: str = ""
    message: str = ""

    def __str__(self) -> str:
        count = f"[{self.done:{len(str(self.total))}}/{self.total}, {text.roughly(self.left_s)} left] "
        return text.printable(count * bool(self.done) + (self.message or self.activity))
