"""PaAno as a detector: the network that ships, and how it is fitted."""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from engine.data.model import Part
from engine.detectors.model import Model, Weights
from engine.detectors.neural.network import Network, package, signals_of, window_index, with_weights
from engine.detectors.neural.training import Sampler, fitting
from engine.detectors.paano.bank import Bank
from engine.detectors.paano.coreset import running_coreset
from engine.detectors.paano.encoder import Encoder
from engine.detectors.paano.patches import Channels
from engine.detectors.paano.training import Batches, Starts, train_encoder
from engine.detectors.spec import Params

CHUNK = 64
PIECE = 8192  # Patches that the running coreset takes in at a time.
# Neighbouring patches are nearly alike, so a long recording's bank is chosen from a sample of them.
_LEAST_SAMPLE, _PATCHES_PER_LENGTH = 8 * PIECE, 4


class PaAno(Network):
    """`window` counts the rows of a patch and those that its filters look back on."""

    bank: Bank

    def __init__(self, signals: int, params: Params) -> None:
        channels = Channels(signals, params)
        super().__init__(signals, params["window"] + channels.history)
        self.patch: int = params["window"]
        self.channels = channels
        self.encoder = Encoder(channels.width, params)

    def add_bank(self, size: int, params: Params) -> None:
        self.bank = Bank(size, self.encoder.width, params["neighbours"], params["pq"])

    def embed(self, patches: Tensor) -> Tensor:
        return self.encoder.shrunk(self.encoder(self.channels.normalise(patches)))

    def forward(self, rows: Tensor) -> Tensor:
        table = self.channels(self.scaler(rows))
        patches = table[window_index(table, self.patch).T]
        scores: Tensor = self.bank(self.embed(patches))
        return scores


def fit(train: Part, params: Params, seed: int, device: str) -> Model:
    with fitting(seed):
        network = PaAno(train.rows.shape[1], params)
        sampler = Sampler(network, train, seed, device)
        network.channels.fit(sampler.rows, train)
        # Rows whose filters reach across a gap are computed too, but lie in no patch.
        table = network.channels(sampler.rows)

        def cut(starts: Starts) -> Tensor:
            index = torch.as_tensor(starts + np.arange(network.patch)[:, None], device=device)
            return nn.functional.embedding(index, table)

        def embed(starts: Starts) -> Tensor:
            chunks = np.array_split(starts, math.ceil(len(starts) / CHUNK))
            return torch.cat([network.embed(cut(chunk)) for chunk in chunks]).cpu()

        batches = Batches(sampler.starts, network.patch, params["radius"], sampler.rng)
        train_encoder(network.encoder, network.channels, cut, batches, params, device)
        starts = sampler.rng.permutation(sampler.starts)
        if params["coreset"]:
            covering = _PATCHES_PER_LENGTH * len(starts) // network.patch
            starts = starts[: max(_LEAST_SAMPLE, covering)]
        most, piece = (params["bank_limit"], PIECE) if params["coreset"] else (len(starts), len(starts))
        with torch.no_grad():
            pieces = map(embed, np.array_split(starts, math.ceil(len(starts) / piece)))
            entries = running_coreset(pieces, params["bank_share"], params["bank_least"], most)
        network.add_bank(len(entries), params)
        network.bank.fill(entries)
    model = package(network, CHUNK, delay=network.patch - 1)
    return replace(model, parameters=network.encoder.size + entries.numel())


def restore(weights: Weights, params: Params) -> nn.Module:
    network = PaAno(signals_of(weights), params)
    network.add_bank(len(weights["bank.entries.codes" if params["pq"] else "bank.entries.vectors"]), params)
    return with_weights(network, weights)
