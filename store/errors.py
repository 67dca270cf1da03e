"""The errors that users see as a message and never as a traceback."""


class UserError(Exception):
    """Something the user can put right: what went wrong, and what to do about it.

    Its `message` names flags. The Python API words it with keywords as well, and that is what a
    traceback shows.
    """

    def __init__(self, problem: str, remedy: str = "") -> None:
        super().__init__(problem, remedy)
        self.problem = problem
        self.remedy = remedy
        self.in_python = ""

    def __str__(self) -> str:
        return self.in_python or self.message

    @property
    def message(self) -> str:
        return f"{self.problem} {self.remedy}".strip()


class StoreError(UserError):
    """The store cannot be used: it is locked, newer, damaged, read-only or out of space."""
