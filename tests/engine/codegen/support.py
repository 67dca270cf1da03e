"""Builds a graph's C for this host."""

import tempfile
from pathlib import Path

import numpy as np
import torch

from engine.backends._library import Library, build
from engine.detectors.neural.export import export


def compiled(graph, window=1, state=None):
    with tempfile.NamedTemporaryFile() as file:
        file.write(build(graph, window, state))
        file.flush()
        return Library(Path(file.name), window)


def graph_of(function, signals, window, *layers):
    """`function` takes the windows `[n, window, signals]`.

    The score weighs each of its results differently.
    """

    class Module(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = torch.nn.ModuleList(layers)

        def forward(self, rows):
            index = torch.arange(rows.shape[0] - window + 1)[:, None] + torch.arange(window)
            results = function(rows[index], *layers).flatten(1).float()
            return (
                results @ torch.tensor(np.random.default_rng(0).uniform(1, 2, int(results.shape[1]))).float()
            )

    return export(Module().eval(), signals, window)
