import pytest

from tests.ecolad_tui.driving import SMALL, WIDE, opened


@pytest.mark.parametrize("size", [WIDE, SMALL])
async def test_every_fault_of_the_highlighted_configuration_is_listed_and_plotted(db, size):
    async with opened(db, size) as user:
        await user.press("7")
        await user.sees("12 caught, 0 missed", "Score, fault caught")
        before = user.screen
        await user.press("minus")
        await user.until(lambda: user.screen != before)
        if size == SMALL:
            await user.press("v")
        await user.sees("By signal")
        await user.press("1", "down", "7")
        await user.sees("zscore", " missed")
        assert "12 caught" not in user.screen
