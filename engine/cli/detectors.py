"""`engine detectors`"""

import argparse
import importlib

from engine import backends, text
from engine.cli import arguments
from engine.cli.output import print_json, print_table, say
from engine.detectors import registry
from engine.detectors.spec import Detector, Runtime
from engine.ladder.scaling import baseline, final_params, scale_params
from engine.ladder.tiers import CPU, LADDER_SCALES
from store.errors import UserError

_MOST_SIGNALS = 1000
_NOISE_ROWS = 300


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="NAME", help="explain these detectors' parameters")
    parser.add_argument(
        "--signals", type=int, default=38, metavar="N", help="count weights for N signals (default: 38)"
    )
    arguments.add_json(parser)


def _runtimes(detector: Detector) -> list[str]:
    return [backend.name for backend in backends.accepting(detector)]


def _weights(detector: Detector, signals: int) -> dict[str, int]:
    """At the ladder's two ends. What a classical detector stores depends on the data, so it has no count."""
    if (
        Runtime.TORCH not in detector.runtimes
        or detector.name not in registry.BUILT_IN
        or signals < detector.min_signals
    ):
        return {}
    import numpy as np

    from engine.data.model import Part
    from engine.measure.threads import cap_torch

    module = importlib.import_module(detector.module)
    cap_torch(1)
    # Some shapes are only settled by a fit, so the network is built by one step on noise.
    noise = Part(np.random.default_rng(0).normal(size=(_NOISE_ROWS, signals)).astype(np.float32))
    counts = {}
    for scale in (LADDER_SCALES[0], LADDER_SCALES[-1]):
        params = final_params(
            scale_params(detector, baseline(detector, signals=signals), scale, _NOISE_ROWS, signals)
        )
        params |= {name: least for name, least in (("steps", 1), ("batch", 8)) if name in params}
        network = module.restore(module.fit(noise, params, 0, CPU).weights, params)
        counts[f"{scale:g}"] = sum(tensor.numel() for tensor in network.parameters())
    return counts


def run(args: argparse.Namespace) -> int:
    if not 1 <= args.signals <= _MOST_SIGNALS:
        raise UserError(f"--signals must be from 1 to {_MOST_SIGNALS}.")
    detectors = [registry.find(name) for name in args.names or registry.names()]
    weights = {detector.name: _weights(detector, args.signals) for detector in detectors}
    if args.json:
        listed = [
            {"name": d.name, "summary": d.summary, "default": d.default, "runtimes": _runtimes(d)}
            | {"parameters": weights[d.name].get("1"), "parameters_by_scale": weights[d.name]}
            | {"params": [vars(param) for param in d.params]}
            for d in detectors
        ]
        print_json({"signals": args.signals, "detectors": listed})
        return 0
    header = ["detector", "default", "parameters", "at s = 0.25", "runtimes", "method"]
    rows = [
        [d.name, "yes" if d.default else "no", *(text.number(weights[d.name].get(s)) for s in ("1", "0.25")),
         ",".join(_runtimes(d)), d.summary]
        for d in detectors
    ]  # fmt: skip
    print_table(header, rows, left=("detector", "default", "runtimes", "method"))
    say(f"\nParameters are the trained weights for {text.count(args.signals, 'signal')}.")
    if not args.names:
        say("`engine detectors NAME` lists what --set can change. pyod:NAME runs any of pyod's detectors.")
        say("a+b is an ensemble, such as observer+paano.")
    for detector in detectors if args.names else ():
        say()
        settings = [
            [f"{detector.name}.{p.name}", str(p.default).lower(), p.role or "", p.help]
            for p in detector.params
        ]
        print_table(["--set", "default", "role", "meaning"], settings, left=("--set", "role", "meaning"))
    return 0
