"""Regenerates docs/parameters.md from the detectors' catalogues."""

from pathlib import Path

from optuna.distributions import CategoricalDistribution

from engine.detectors import registry
from engine.detectors.spec import Param, smooth
from engine.search.space import distribution

PAGE = Path(__file__).parents[1] / "docs" / "parameters.md"
INTRODUCTION = """# Parameters

Set one with `engine run --set hbos.bins=20`. One with a role [scales down the ladder](method.md#the-ladder).
A [search](search.md) tries the values in the last column. `python scripts/parameters.py` writes this page.
"""


def shown(value: float) -> str:
    return str(value).lower() if isinstance(value, bool) else f"{value:,.5g}"


def row(param: Param) -> str:
    tried = distribution(param)
    if isinstance(tried, CategoricalDistribution):
        searched = ", ".join(map(shown, tried.choices))
    else:
        searched = f"{shown(tried.low)} to {shown(tried.high)}" if tried else ""
    default = shown(param.default) + (
        f"; {param.one_signal} for one signal" if param.one_signal not in (None, param.default) else ""
    )
    rules = {"a multiple of": param.multiple_of, "below": param.below, "at most": param.at_most}
    meaning = "; ".join([param.help, *(f"{rule} `{other}`" for rule, other in rules.items() if other)])
    return f"| `{param.name}` | {default} | {param.role or ''} | {meaning} | {searched} |"


def table(title: str, params: list[Param]) -> str:
    return "\n".join(
        [
            f"## {title}\n",
            "| Parameter | Default | Role | Meaning | Searched |",
            "|---" * 5 + "|",
            *map(row, params),
            "",
        ]
    )


def page() -> str:
    own = {
        name: [each for each in found.params if each != smooth()] for name, found in registry.BUILT_IN.items()
    }
    tables = [table(f"`{name}`", params) for name, params in own.items() if params]
    return "\n".join([INTRODUCTION, table("Every detector", [smooth()]), *tables])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
