"""The two themes, and how text and keys get onto the screen."""

from textual.binding import Binding
from textual.content import Content
from textual.theme import Theme

from engine.text import printable

DARK = Theme(
    "ecolad-dark",
    primary="#5fb3f0",
    secondary="#b49cf5",
    accent="#f0b35f",
    success="#6fd08c",
    warning="#f0b35f",
    error="#f47a82",
    foreground="#dde3ec",
    background="#11151c",
    surface="#1a202b",
    panel="#2a3342",
)
LIGHT = Theme(
    "ecolad-light",
    primary="#0b63b0",
    secondary="#6f42c1",
    accent="#9a5b00",
    success="#1a7535",
    warning="#9a5b00",
    error="#bf2635",
    foreground="#1f2733",
    background="#fbfaf7",
    surface="#efede7",
    panel="#dcd9d0",
    dark=False,
)
MUTED = "$foreground 65%"
EXTRA = Binding.Group()
"""The keys that the footer shows only where there is room to spare."""


def plain(text: object, style: str = "") -> Content:
    """Never read as markup, so that `speed [km/h]` shows as typed."""
    return Content.styled(printable(str(text)), style) if style else Content(printable(str(text)))


def lines(*parts: Content) -> Content:
    return Content("\n").join(parts)


def key(keys: str, action: str, summary: str, footer: str = "", extra: bool = False) -> Binding:
    """A key that the help and the palette list by its summary, and the footer by a word, if it has one."""
    # A key that moves the focus must act before the next one is routed, or fast typing goes astray.
    at_once = action.startswith(("edit(", "show(", "search"))
    return Binding(
        keys,
        action,
        footer or summary,
        show=bool(footer),
        priority=at_once,
        tooltip=summary,
        group=EXTRA if extra else None,
    )
