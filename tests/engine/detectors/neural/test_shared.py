"""Sampling, optimising, storing and exporting, which all networks do alike."""

import importlib
import io
import subprocess
import sys

import numpy as np
import pytest
import torch

from engine.data.model import Part
from engine.detectors.model import Skip
from engine.detectors.neural.catalogue import NETWORKS
from engine.detectors.neural.network import Network, Range, windows
from engine.detectors.neural.training import Sampler, ScheduledAdam, epoch_numbers
from engine.detectors.registry import find
from engine.runtime.scorer import OnnxModel
from tests.engine.detectors.neural.learning import recording
from tests.engine.detectors.support import assert_equal_scores, fit_model, scaled_params

TRAIN, TEST, _ = recording("relation", 0)
BRIEF = {"steps": 30, "batch": 8}
every_network = pytest.mark.parametrize("name", [detector.name for detector in NETWORKS])


def restored(name, weights):
    return importlib.import_module(find(name).module).restore(weights, scaled_params(name, TRAIN))


def test_windows_are_consecutive_rows():
    assert windows(torch.arange(4)[:, None], 3)[..., 0].tolist() == [[0, 1, 2], [1, 2, 3]]


def test_the_sampler_draws_every_window_within_a_segment_and_no_other():
    network = Network(signals=1, window=3)
    train = Part(np.arange(10, dtype=np.float32)[:, None], starts=(0, 4, 6))
    drawn = Sampler(network, train, 0, "cpu").draw(200) * network.scaler.scale + network.scaler.mean
    assert set(map(tuple, drawn[..., 0].round().tolist())) == {(0, 1, 2), (1, 2, 3), (6, 7, 8), (7, 8, 9)}


def test_too_few_windows_are_a_skip_with_the_numbers():
    with pytest.raises(Skip, match="2 unbroken windows of 3 rows, and fitting needs 5"):
        Sampler(Network(1, 3), Part(np.zeros((4, 1), dtype=np.float32)), 0, "cpu", least=5)


def test_an_output_reaches_the_whole_training_range_and_starts_at_the_mean():
    bounds, layer = Range(1), torch.nn.Linear(1, 1)
    bounds.fit(torch.tensor([[-2.0], [50.0]]))
    bounds.centre(layer)
    assert bounds.squash(torch.tensor([-99.0, 99.0])).tolist() == [-3, 51]
    assert bounds.squash(layer.bias).item() == pytest.approx(0, abs=1e-5)


def test_epochs_share_the_steps_equally_and_none_is_left_out():
    assert epoch_numbers(6, 3) == [1, 1, 2, 2, 3, 3]
    assert epoch_numbers(2, 5) == [1, 2]


def test_a_descent_moves_only_its_own_parameters_at_a_falling_rate():
    own, other = torch.zeros(1, requires_grad=True), torch.zeros(1, requires_grad=True)
    optimiser = ScheduledAdam([own], rate=0.1, steps=4)
    for _ in range(4):
        optimiser.step((own + other).sum())
    # Under a constant gradient, each of Adam's steps is as long as the rate.
    assert own.item() == pytest.approx(-(0.1 + 0.075 + 0.05 + 0.025))
    assert other.grad is None


@every_network
def test_the_seed_alone_decides_the_exported_bytes(name):
    first = fit_model(name, TRAIN, 0.25, overrides=BRIEF).export()
    torch.manual_seed(123)
    assert fit_model(name, TRAIN, 0.25, overrides=BRIEF).export() == first
    assert fit_model(name, TRAIN, 0.25, seed=1, overrides=BRIEF).export() != first


@every_network
def test_weights_from_an_npz_score_as_the_graph_does_and_export_is_silent(name, capfd, recwarn):
    model, file = fit_model(name, TRAIN, overrides=BRIEF), io.BytesIO()
    graph = OnnxModel(model.export())
    assert (capfd.readouterr(), recwarn.list) == (("", ""), [])
    np.savez(file, **model.weights)
    file.seek(0)
    module = restored(name, np.load(file, allow_pickle=False))
    assert_equal_scores(module(torch.tensor(TEST[:600])).numpy(), graph(TEST[:600]))


@every_network
def test_spikes_in_training_do_no_harm_and_a_growing_spike_scores_ever_higher(name):
    rows = TRAIN.rows.copy()
    rows[::500, 0] += 1e6
    graph = OnnxModel((model := fit_model(name, Part(rows), overrides=BRIEF)).export())
    scores = []
    for size in (0, 1e2, 1e3, 1e4, 1e6):
        window = TEST[: model.window].copy()
        window[-1, 1] += size * rows[:, 1].std()
        scores.append(graph(window).item())
    assert np.isfinite(scores).all()
    assert (np.diff(scores) > 0).all()


LOSSES = {
    "usad": lambda net, batch: net.first_loss(batch.flatten(1), 2) + net.second_loss(batch.flatten(1), 2),
    "tranad": lambda net, batch: net.loss(batch, 2),
    "omnianomaly": lambda net, batch: net.loss(batch.transpose(0, 1)),
    "gdn": lambda net, batch: net.errors(batch).sum(),
    "timesnet": lambda net, batch: net.errors(batch, last_only=False).sum(),
    "kanad": lambda net, batch: net.forecast(batch[:, 2:, 0]).sum(),
}


class OneDevice(torch.overrides.TorchFunctionMode):
    """Fails on a tensor that a GPU could not take: one left on the CPU, or in float64."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        for tensor in (value for value in args if isinstance(value, torch.Tensor)):
            assert tensor.is_meta and tensor.dtype != torch.float64, function
        return function(*args, **(kwargs or {}))


@every_network
def test_scores_and_losses_stay_on_the_device_and_reach_every_parameter(name):
    network = restored(name, fit_model(name, TRAIN, overrides={"steps": 0}).weights).requires_grad_()
    sampler = Sampler(network, TRAIN, 0, "meta")
    with OneDevice():
        assert network(sampler.rows[: network.window + 4]).shape == (5,)
        loss = LOSSES[name](network, sampler.draw(4))
    loss.backward()
    assert [key for key, parameter in network.named_parameters() if parameter.grad is None] == []


FIRST_FITS = """
import importlib, sys
import numpy as np
from engine.data.model import Part
from engine.detectors.neural.catalogue import NETWORKS
from engine.ladder.scaling import baseline
assert "torch" not in sys.modules
modules = [importlib.import_module(detector.module) for detector in NETWORKS]
train = Part(np.random.default_rng(0).random((200, 16), dtype=np.float32))
loaded = set(sys.modules)
for detector, module in zip(NETWORKS, modules):
    module.fit(train, baseline(detector, {"steps": 1}), 0, "cpu")
print(sorted(set(sys.modules) - loaded))
"""


def test_the_catalogue_is_light_and_a_first_fit_pays_for_no_import():
    assert subprocess.check_output([sys.executable, "-c", FIRST_FITS], text=True) == "[]\n"
