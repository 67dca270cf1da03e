"""The convolutional encoder of patches."""

from torch import Tensor, nn

from engine.detectors.paano.catalogue import LAYERS
from engine.detectors.spec import Params


class Encoder(nn.Module):
    """Patches `[n, w, channels]` to embeddings `[n, width]`."""

    def __init__(self, channels: int, params: Params) -> None:
        super().__init__()
        self.layers = nn.Sequential()
        for layer in LAYERS:
            width, taps = params[f"channels{layer}"], params[f"kernel{layer}"]
            self.layers.append(nn.Conv2d(channels, width, (1, taps), padding=(0, taps // 2), bias=False))
            self.layers.append(nn.BatchNorm2d(width))
            self.layers.append(nn.LeakyReLU(params["leak"], True) if params["leak"] else nn.ReLU(True))
            channels = width
        self.width = channels

    def forward(self, patches: Tensor) -> Tensor:
        images = patches[:, None].permute(0, 3, 1, 2)
        return nn.functional.adaptive_avg_pool2d(self.layers(images), 1).flatten(1)
