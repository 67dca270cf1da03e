import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cosine

from engine.data.model import Part
from engine.detectors.paano.encoder import Encoder
from engine.detectors.paano.losses import PretextLoss, TripletLoss, farthest, splice_loss
from engine.detectors.paano.patches import Channels
from engine.detectors.paano.training import Batches, pretext_weight, train_encoder
from tests.engine.detectors.support import scaled_params


def test_the_negative_is_the_farthest_other_patch():
    angles = torch.tensor([0.0, 0.1, 1.0, 1.5])
    embeddings = torch.stack([angles.cos(), angles.sin()], dim=1) * torch.tensor([[1.0], [9], [2], [0.1]])
    assert farthest(embeddings).tolist() == [3, 3, 0, 0]
    assert farthest(torch.ones(2, 4)).tolist() == [1, 0]


def test_the_triplet_loss_is_the_hinge_on_cosine_distances():
    torch.manual_seed(0)
    loss, anchors, positives = TripletLoss(8, 5, margin=0.2), torch.randn(12, 8), torch.randn(12, 8)
    with torch.no_grad():
        a, p = loss.head(anchors).numpy(), loss.head(positives).numpy()
        negatives = [np.argmax([cosine(one, other) for other in anchors]) for one in anchors]
        hinges = [max(0, cosine(a[i], p[i]) - cosine(a[i], a[n]) + 0.2) for i, n in enumerate(negatives)]
        assert 0 in hinges and max(hinges) > 0
        assert loss(anchors, positives).item() == pytest.approx(np.mean(hinges), rel=1e-4)


def test_the_triplet_term_alone_moves_every_layer_and_no_padding():
    torch.manual_seed(0)
    rows = torch.randn(100, 4) * torch.tensor([1, 1, 1, 0])
    part = Part(rows[:, :3].numpy())
    params = scaled_params("paano", part, 0.5, {"steps": 6, "batch": 8, "window": 90, "splices": 0})
    encoder, patch = Encoder(3, params), params["window"]
    before = {name: weight.clone() for name, weight in encoder.named_parameters() if weight.ndim == 4}
    batches = Batches(part.window_starts(patch), patch, 5, np.random.default_rng(0))
    assert len(batches.draw(1000).earlier) == 0, "no patch has a predecessor, so there is no pretext term"
    channels, offsets = Channels(3, params), np.arange(patch)[:, None]
    train_encoder(encoder, channels, lambda starts: rows[starts + offsets], batches, params, "cpu")
    assert len(before) == 4
    for name, old in before.items():
        new = encoder.get_parameter(name)
        assert (new - old).abs().max() > params["rate"]
        assert not new[old == 0].any()
    assert sum(weight.count_nonzero() for weight in before.values()) == 3 * (3 * 23 + 23 * 45 + 2 * 45 * 45)


@pytest.mark.parametrize("signals", [1, 3])
def test_a_splice_gives_one_signal_the_moves_of_another_patch_without_a_jump(signals):
    torch.manual_seed(0)
    channels = Channels(signals, scaled_params("paano", Part(np.zeros((99, signals)))))
    patches = torch.randn(16, 200, 4) * (torch.arange(4) < signals)
    spliced, firsts = channels.spliced(patches), set()
    for own, other, found in zip(
        *(each.unbind(1) for each in (patches, patches.roll(1, 1), spliced)), strict=True
    ):
        rows, columns = ((found - own).abs() > 1e-5).nonzero().T
        ((signal,), first) = set(columns.tolist()), rows.min().item() - 1
        gains = found[first:, signal].diff() / other[first:, signal].diff()
        assert 1 / 4 <= gains.median() <= 4 and gains.tolist() == pytest.approx(
            [gains.median().item()] * len(gains), rel=0.05
        )
        firsts.add(first)
    assert firsts == set(range(0 if signals > 1 else 4, 13))


def test_the_splice_loss_falls_as_spliced_patches_leave_the_other_anchors():
    anchors = torch.tensor([[0.0], [1.0]])
    assert splice_loss(anchors, anchors, anchors).item() == pytest.approx(np.log(2))
    assert splice_loss(anchors, anchors, torch.tensor([[-1.0], [2.0]])).item() == pytest.approx(
        np.log(17 / 16), rel=0.01
    )


def test_the_pretext_loss_rewards_the_true_predecessor_and_punishes_five_others():
    loss, batch = PretextLoss(1), torch.arange(6.0)[:, None]
    loss.head.load_state_dict({"weight": torch.tensor([[0.0, 1.0]]), "bias": torch.zeros(1)})
    expected = np.log1p(np.exp(-2)) + np.mean(np.log1p(np.exp([1, 2, 3, 4, 5])))
    assert loss(batch[:1], torch.tensor([[2.0]]), batch).item() == pytest.approx(expected, rel=1e-5)


def test_the_pretext_weight_falls_to_zero_over_the_first_tenth():
    assert [pretext_weight(step, 200) for step in (0, 5, 10, 20, 199)] == [1, 0.75, 0.5, 0, 0]


@given(
    st.lists(st.integers(1, 40), max_size=5),
    st.integers(2, 8),
    st.integers(0, 3),
    st.integers(1, 12),
    st.integers(0, 5),
)
def test_partners_come_from_the_anchors_own_segment(lengths, patch, history, radius, spare):
    window = patch + history
    lengths = [*lengths, window + spare, *lengths]
    part = Part.join([np.full((length, 1), number) for number, length in enumerate(lengths)])
    segment, starts = part.rows[:, 0], part.window_starts(window)
    batch = Batches(starts, patch, radius, np.random.default_rng(0)).draw(200)
    for anchor, positive in zip(batch.anchors, batch.positives, strict=True):
        assert segment[anchor] == segment[positive] == segment[positive + window - 1]
        assert (lengths[segment[anchor]] > window) <= abs(anchor - positive) <= radius
    preceded = [a for a in batch.anchors if a >= patch and segment[a - patch] == segment[a]]
    assert (batch.earlier + patch).tolist() == preceded == batch.anchors[: len(preceded)].tolist()


def test_a_positive_may_be_any_shift_within_the_radius():
    batch = Batches(np.arange(1000), 8, 2, np.random.default_rng(0)).draw(400)
    assert set(batch.positives - batch.anchors) == {-2, -1, 1, 2}
