"""The convolutional encoder of patches."""

from torch import Tensor, nn

from engine.detectors.paano.catalogue import LAYERS
from engine.detectors.spec import Params


def padded(channels: int) -> int:
    """ONNX Runtime's fast convolutions, float and int8, take channels in fours."""
    return channels + -channels % 4


class Encoder(nn.Module):
    """Patches `[n, w, padded(channels)]` to embeddings `[n, width]`.

    Weights into and out of a padding channel start at zero, so they get no gradient and stay there.
    `size` counts the other weights.
    """

    def __init__(self, channels: int, params: Params) -> None:
        super().__init__()
        self.layers = nn.Sequential()
        self.shape = (-1, 1, params["window"], padded(channels))
        self.shrink: float = params["shrink"]
        self.size = 0
        for layer in LAYERS:
            width, taps = params[f"channels{layer}"], params[f"kernel{layer}"]
            conv = nn.Conv2d(padded(channels), padded(width), (1, taps), padding=(0, taps // 2), bias=False)
            conv.weight.detach()[width:] = 0
            conv.weight.detach()[:, channels:] = 0
            activation = nn.LeakyReLU(params["leak"], True) if params["leak"] else nn.ReLU(True)
            self.layers.extend([conv, nn.BatchNorm2d(padded(width)), activation])
            self.size += width * (channels * taps + 2)
            channels = width
        self.width = channels

    def forward(self, patches: Tensor) -> Tensor:
        # Images of height 1 with channels last are the fastest form in torch and in ONNX Runtime.
        # The reshape keeps ONNX Runtime from merging this transpose and the last into one slow one.
        images = patches.reshape(self.shape).permute(0, 3, 1, 2)
        pooled = nn.functional.adaptive_avg_pool2d(self.layers(images), 1).flatten(1)
        return pooled if padded(self.width) == self.width else pooled[:, : self.width]

    def shrunk(self, embeddings: Tensor) -> Tensor:
        """Where distances are measured. On the unit sphere, a huge fault lies no further out."""
        squares = (embeddings * embeddings).sum(dim=1, keepdim=True)
        return embeddings * (squares + 1e-24) ** (-self.shrink / 2)
