"""The `torch` runtime: the module that was exported, run eagerly on the CPU or an accelerator."""

from typing import Any

import torch
from numpy.typing import NDArray

from engine.data.model import Rows


class TorchModel:
    def __init__(self, module: torch.nn.Module, device: str) -> None:
        # TF32 would trade digits for speed, and the scores would no longer be those of the graph.
        torch.backends.cudnn.allow_tf32 = False
        self.device = torch.device(device)
        self.module = module.to(self.device)

    def __call__(self, rows: Rows) -> NDArray[Any]:
        with torch.inference_mode():
            scores: torch.Tensor = self.module(torch.from_numpy(rows).to(self.device))
        if scores.device.type != self.device.type:
            raise RuntimeError(f"the scores were computed on {scores.device}, not on {self.device}")
        # The copy to the host waits for the device, so a timing covers all the work.
        return scores.cpu().numpy()


def find_accelerator() -> str | None:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else None


if __name__ == "__main__":
    print(find_accelerator() or "")
