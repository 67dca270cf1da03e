"""Each network against its paper's equations, written out here the plain, slow way."""

import math

import numpy as np
import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close

from engine.data.model import Part
from engine.detectors.model import Skip
from engine.detectors.neural import gdn, kanad, omnianomaly, timesnet, tranad, usad
from engine.detectors.registry import find
from engine.ladder.scaling import baseline
from tests.engine.detectors.neural.learning import recording
from tests.engine.detectors.support import fit_model, raw_scores


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def params(name, **overrides):
    return baseline(find(name), overrides)


def shaken(network):
    """Moves every parameter off its initial value, since zeros would hide mistakes."""
    for parameter in network.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    return network


def rms(difference):
    return difference.flatten(1).square().mean(1).sqrt()


def assert_same_gradient(found, expected, module):
    weights = list(module.parameters())
    assert_close(*(torch.autograd.grad(loss, weights, retain_graph=True) for loss in (found, expected)))


def test_usad_scores_and_trains_by_its_two_reconstructions():
    net, rows = usad.Usad(3, params("usad", window=4, alpha=0.3)), torch.randn(4, 3)
    flat = rows.view(1, 12)

    def through(decoder, window):
        return 2 * torch.sigmoid(decoder(net.encoder(window))) - 1

    first, second = rms(flat - through(net.first, flat)), rms(flat - through(net.second, flat))
    both = rms(flat - through(net.second, through(net.first, flat)))
    assert_close(net(rows), 0.3 * first + 0.7 * both)
    for part in (net.encoder, net.first):
        assert_same_gradient(net.first_loss(flat, epoch=4), first / 4 + both * 3 / 4, part)
    assert_same_gradient(net.second_loss(flat, epoch=4), second / 4 - both * 3 / 4, net.second)
    assert_same_gradient(net.second_loss(flat, epoch=4), second / 4, net.encoder)


@pytest.mark.parametrize("queries", [1, 5])
def test_tranad_attention_is_torchs_multi_head_attention(queries):
    ours = tranad.Attention(params("tranad", window=5, model=8, heads=2), queries)
    theirs = torch.nn.MultiheadAttention(8, 2, batch_first=True)
    theirs.in_proj_weight.data = torch.cat([ours.query.weight, ours.key.weight, ours.value.weight])
    theirs.in_proj_bias.data = torch.cat([ours.query.bias, torch.randn(8), ours.value.bias])
    theirs.out_proj.load_state_dict(ours.out.state_dict())
    x, source = torch.randn(3, queries, 8), torch.randn(3, 5, 8)
    expected = x + theirs(x, source, source)[0]
    assert_close(ours(x.flatten(0, 1), source.flatten(0, 1)), expected.flatten(0, 1))


def test_tranad_scores_the_last_row_by_its_second_phase_and_trains_on_both():
    net, window = tranad.TranAd(3, params("tranad", window=5)), torch.rand(5, 3)

    def phase(decoder, focus):
        encoded = net.encoder(net.embed(window) + net.positions + net.embed_focus(focus))
        return 2 * torch.sigmoid(decoder(net.embed(window[-1:]), encoded)) - 1

    first = phase(net.first, torch.zeros(5, 3))
    errors = [
        functional.mse_loss(each, window[-1:]) for each in (first, phase(net.second, (first - window) ** 2))
    ]
    assert_close(net(window)[0], errors[1])
    assert_same_gradient(net.loss(window[None], epoch=4), errors[0] / 4 + errors[1] * 3 / 4, net)


def test_kanad_forecasts_each_signals_step_from_its_cosines():
    net, rows = shaken(kanad.KanAd(3, params("kanad", window=6))).eval(), torch.rand(8, 3)
    net.step, errors = torch.tensor([1, 0.5, 0.1]), []
    for *steps, last in (rows.diff(dim=0) / net.step).T:
        x, angle = torch.stack(steps), 2 * math.pi * torch.arange(6) / 6
        channels = torch.stack([angle.cos(), (2 * angle).cos(), x.cos(), (2 * x).cos(), x])[None, :, None]
        hidden = functional.gelu(net.norms[0](net.first(channels)))
        hidden = functional.gelu(net.norms[1](net.second(hidden) + channels))
        errors.append(
            abs(last - net.project(functional.gelu(net.norms[2](net.narrow(hidden) + x)).flatten()))
        )
    assert_close(net.explain(rows)[1][0], torch.cat(errors))
    assert_close(net(rows)[0], torch.cat(errors).mean())
    assert sum(weight.numel() for weight in kanad.KanAd(500, params("kanad")).parameters()) < 1000


@pytest.mark.parametrize("window", [2, 8, 9, 100])
def test_omnianomaly_scores_the_last_rows_likelihood_at_the_posterior_mean(window):
    net = shaken(omnianomaly.OmniAnomaly(3, params("omnianomaly", window=window)))
    net.transition.data += 0.5 * torch.eye(8)
    rows, z, latents = torch.rand(window, 3), torch.zeros(8), []
    for state in net.encoder(rows)[0]:
        z = net.latent_mean(net.encoder_dense(state).relu()) + z @ net.transition
        latents.append(z)
    features = net.decoder_dense(net.decoder(net.flows(torch.stack(latents)))[0][-1]).relu()
    normal = torch.distributions.Normal(net.mean(features), functional.softplus(net.spread(features)) + 0.1)
    lowest = 3 * math.log(0.1 * math.sqrt(2 * math.pi))
    assert_close(net(rows)[0], -normal.log_prob(rows[-1]).sum() - lowest)


def test_a_planar_flow_stays_invertible_and_knows_its_jacobian():
    flow, z = omnianomaly.PlanarFlow(4), 0.1 * torch.randn(1, 4)
    flow.u.data = -3 * flow.w.data.T / flow.w.data.square().sum()  # Unconstrained, this would fold space.
    determinant = torch.autograd.functional.jacobian(flow, z).view(4, 4).det()
    assert determinant > 0
    assert_close(flow.log_determinant(z)[0, 0], determinant.log(), atol=1e-4, rtol=0)


def test_no_power_of_a_stable_transition_grows():
    transition = omnianomaly.Stable()(5 * torch.randn(8, 8))
    assert torch.linalg.matrix_power(transition, 1024).abs().max() <= 1


def test_gdn_forecasts_by_attention_over_the_most_similar_signals():
    net, history = shaken(gdn.Gdn(5, params("gdn", window=4, embedding=6, top_k=2))), torch.randn(4, 5)
    net.eval().link()
    v, projected = net.embeddings, history.T @ net.features.weight.T
    g = torch.cat([v, projected], dim=1)
    a = torch.cat([net.embedding_attention, net.feature_attention]).T.flatten()
    for i in range(5):
        others = sorted(set(range(5)) - {i}, key=lambda j: -torch.cosine_similarity(v[i], v[j], dim=0).item())
        linked = [i, *others[:2]]
        logits = torch.stack([functional.leaky_relu(a @ torch.cat([g[i], g[j]]), 0.2) for j in linked])
        z = net.norm(logits.softmax(0)[None] @ projected[linked] + net.features.bias).relu()
        assert_close(net.forecast(history[None])[0, i], net.out(v[i] * z)[0, 0])


def test_gdn_scales_each_signals_error_by_its_usual_size():
    """The same error means little in noise, and much in a signal that is easy to forecast."""
    rng = np.random.default_rng(0)
    rows = np.column_stack([np.sqrt(2) * np.sin(np.arange(1000) / 4), rng.normal(size=1000)])
    in_wave, in_noise = rows[:16].copy(), rows[:16].copy()
    in_wave[-1, 0] += 3
    in_noise[-1, 1] = 3
    wave, noise = (raw_scores("gdn", rows, test, steps=100)[-1] for test in (in_wave, in_noise))
    # The absolute value of unit noise has the median 0.674 and the interquartile range 0.832.
    assert noise == pytest.approx((3 - 0.674) / (0.832 + 0.1), rel=0.3)
    assert wave > 2 * noise


def test_the_merged_inception_kernel_equals_the_mean_of_its_convolutions():
    largest, grid = torch.empty(4, 3, 5, 5), torch.randn(2, 3, 6, 7)
    inception = timesnet.Inception(largest)
    kernels = [largest, *inception.smaller]
    assert [kernel.shape[-1] for kernel in kernels] == [5, 3, 1]
    expected = sum(functional.conv2d(grid, kernel, padding="same") for kernel in kernels) / 3
    assert_close(functional.conv2d(grid, inception(largest), padding="same"), expected)


@pytest.mark.parametrize("kernels", [1, 2, 3, 6])
@pytest.mark.parametrize(("window", "frequencies"), [(96, [1, 2, 3]), (83, [4, 9, 41]), (8, [3]), (2, [1])])
def test_a_times_block_mixes_its_folds_by_amplitude(window, frequencies, kernels):
    block = timesnet.TimesBlock(params("timesnet", window=window, model=4, kernels=kernels), frequencies)
    x = torch.randn(2, window, 4)
    shares = torch.fft.rfft(x, dim=1).abs().mean(2)[:, frequencies].softmax(1)
    expected = x.clone()
    for number, frequency in enumerate(frequencies):
        period = window // frequency
        grid = functional.pad(x.transpose(1, 2), [0, -window % period]).view(2, 4, -1, period)
        grid = functional.gelu(functional.conv2d(grid, block.widen.weight, block.widen.bias, padding="same"))
        grid = functional.conv2d(grid, block.narrow.weight, block.narrow.bias, padding="same")
        expected += shares[:, number, None, None] * grid.flatten(2)[..., :window].transpose(1, 2)
    assert_close(block(x), expected, atol=1e-4, rtol=1e-4)
    assert_close(block.last_row(x), expected[:, -1:], atol=1e-4, rtol=1e-4)


def test_timesnet_fixes_the_training_parts_main_periods():
    time = np.arange(600)[:, None]
    rows = 3 * np.sin(2 * np.pi * time / 12) + np.sin(2 * np.pi * time / 32)
    model = fit_model("timesnet", Part(np.float32(rows)), overrides={"steps": 1, "periods": 2})
    assert model.weights["frequencies"].tolist() == [96 // 12, 96 // 32]


def test_timesnet_skips_more_periods_than_its_window_holds():
    with pytest.raises(Skip, match="5 periods need a window of 10 rows"):
        fit_model("timesnet", recording("relation", 0)[0], overrides={"window": 8, "periods": 5})
