"""A torch module as a scorer's model. Run as a program, this names the accelerator that torch finds."""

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
        self.gives_blame = hasattr(module, "explain")

    def __call__(self, rows: Rows, state: NDArray[Any] | None = None) -> Any:
        if state is None:
            return self._run(self.module, rows)[0]
        return self._run(self.module, rows, state)

    def blame(self, rows: Rows, state: NDArray[Any] | None = None) -> NDArray[Any]:
        return self._run(self.module.explain, *([rows] if state is None else [rows, state]))[-1]

    def _run(self, call: Any, *arrays: NDArray[Any]) -> list[NDArray[Any]]:
        with torch.inference_mode():
            given = call(*(torch.from_numpy(array).to(self.device) for array in arrays))
        outputs = given if isinstance(given, tuple) else (given,)
        if outputs[0].device.type != self.device.type:
            raise RuntimeError(f"the scores were computed on {outputs[0].device}, not on {self.device}")
        # The copy to the host waits for the device, so a timing covers all the work.
        return [output.cpu().numpy() for output in outputs]


def find_accelerator() -> str | None:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else None


if __name__ == "__main__":
    print(find_accelerator() or "")
