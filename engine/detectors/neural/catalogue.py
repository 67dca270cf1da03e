"""The networks' registry entries. Their code, and torch, load only when one is fitted."""

from engine.detectors.spec import NEURAL, Detector, Param, Role, Runtime, smooth


def _window(default: int, minimum: int = 2, help: str = "rows that one score looks at") -> Param:
    return Param("window", default, help, Role.WINDOW, minimum, maximum=1024)


def _width(name: str, default: int, help: str, multiple_of: str | None = None) -> Param:
    return Param(name, default, help, Role.WIDTH, maximum=2048, multiple_of=multiple_of)


def _network(
    name: str,
    summary: str,
    *params: Param,
    steps: int,
    batch: int,
    rate: float,
    cost: float,
    min_signals: int = 1,
    default: bool = True,
    runtimes: tuple[Runtime, ...] = NEURAL,
) -> Detector:
    training = (
        Param("steps", steps, "optimiser steps", Role.WORK, span=(steps / 4, 2 * steps)),
        Param("batch", batch, "windows per step", maximum=4096),
        Param(
            "rate", rate, "Adam's highest learning rate", minimum=1e-6, maximum=0.1, span=(rate / 3, 3 * rate)
        ),
    )
    return Detector(
        name,
        summary,
        f"engine.detectors.neural.{name}",
        (*params, *training, smooth()),
        runtimes,
        version=2,
        cost=cost,
        default=default,
        min_signals=min_signals,
        serial=True,
    )


NETWORKS = (
    _network(
        "usad",
        "Two autoencoders that share an encoder, trained against each other",
        _window(12),
        _width("hidden", 128, "units in the outer hidden layers; the inner ones have half"),
        _width("latent", 32, "size of the code"),
        Param("epochs", 2, "equal shares of the steps; the adversarial weight in the n-th is 1 - 1/n"),
        Param("alpha", 0.5, "the first autoencoder's share of the score", minimum=0, maximum=1),
        steps=1500,
        batch=64,
        rate=1e-3,
        cost=5,
    ),
    _network(
        "tranad",
        "A transformer that reconstructs a row twice, the second time knowing its first errors",
        _window(10),
        Param("heads", 4, "attention heads", Role.HEADS, maximum=64),
        _width("model", 64, "features per row", multiple_of="heads"),
        _width("feed_forward", 64, "hidden units of the feed-forward layers"),
        Param("layers", 2, "encoder layers", Role.DEPTH, maximum=16),
        Param("epochs", 5, "equal shares of the steps; the second phase's weight in the n-th is 1 - 1/n"),
        steps=600,
        batch=32,
        rate=3e-3,
        cost=6,
    ),
    _network(
        "omnianomaly",
        "A recurrent variational autoencoder; scores how unlikely the last row is",
        _window(100),
        _width("hidden", 32, "units in the GRUs and dense layers"),
        _width("latent", 8, "size of each row's latent variable"),
        Param("flows", 4, "planar flows", Role.DEPTH, maximum=64),
        Param("least_spread", 0.1, "least standard deviation of a reconstruction, in z-scores", minimum=1e-3),
        Param(
            "piece", 25, "training cuts each window into pieces of this many rows", minimum=2, maximum=1024
        ),
        steps=500,
        batch=16,
        rate=1e-2,
        cost=7,
    ),
    _network(
        "gdn",
        "Forecasts each signal by attention over related signals; scores the largest scaled error",
        _window(15, 1, "rows from which the next is forecast"),
        _width("embedding", 64, "size of each signal's embedding and features"),
        Param("top_k", 15, "other signals that each one attends to", Role.WORK, below="signals"),
        steps=1000,
        batch=64,
        rate=1e-2,
        cost=3,
        min_signals=2,
    ),
    _network(
        "timesnet",
        "Folds the window by its main periods and reconstructs it with 2-D convolutions",
        _window(96),
        _width("model", 16, "features per row"),
        _width("feed_forward", 16, "channels between a block's two convolutions"),
        Param("layers", 2, "TimesBlocks", Role.DEPTH, maximum=16),
        Param("periods", 3, "periods that the window is folded by", Role.WORK, maximum=32),
        Param("kernels", 3, "inception kernels, of sizes 1, 3, 5 and so on", Role.WORK, maximum=8),
        steps=600,
        batch=16,
        rate=3e-3,
        cost=4.5,
    ),
    _network(
        "kanad",
        "Forecasts each signal's next step alone, from a few cosines of its last ones (KAN-AD)",
        _window(96, help="steps between rows from which the next is forecast"),
        Param("order", 2, "cosines of the value, and as many of the position", Role.WIDTH, maximum=32),
        steps=600,
        batch=128,
        rate=1e-2,
        cost=5,
        default=False,
        runtimes=(Runtime.ONNX, Runtime.TORCH),
    ),
)
