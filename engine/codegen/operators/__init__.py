"""A rule for each ONNX operator that can become C."""

from engine.codegen.lowering import Rule
from engine.codegen.operators import arithmetic, forest, layers, loops, movement, reductions, searches

RULES: dict[str, Rule] = {
    name: rule
    for module in (arithmetic, forest, layers, loops, movement, reductions, searches)
    for name, rule in module.RULES.items()
}
