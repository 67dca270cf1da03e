"""`c`: the generated C of the fit's graph, compiled for this host."""

from typing import TYPE_CHECKING

from engine.backends._base import Backend, Trained
from engine.backends.onnx_float import Onnx
from engine.detectors.spec import Detector
from engine.mcu import toolchain
from store.records import Blob

if TYPE_CHECKING:
    from engine.runtime.scorer import WindowScores


class C(Backend):
    """Its artifact is the graph that `source` builds. A store travels, and so never holds machine code."""

    name = "c"
    source: Backend = Onnx()
    in_c = True

    def accepts(self, detector: Detector) -> bool:
        return self.source.accepts(detector)

    def check(self) -> None:
        toolchain.require()

    def build(self, trained: Trained) -> dict[str, bytes]:
        from engine.backends._library import library_of

        files = self.source.build(trained)
        library_of(files[Blob.GRAPH], trained)
        return files

    def start(self, trained: Trained) -> None:
        from engine.backends._library import library_of

        library_of(trained.files[Blob.GRAPH].read_bytes(), trained)

    def load(self, trained: Trained, threads: int) -> "WindowScores":
        from engine.backends._library import Library, library_of

        return Library(library_of(trained.files[Blob.GRAPH].read_bytes(), trained), trained.shape.window)

    def ship(self, trained: Trained) -> dict[str, bytes]:
        return self.source.ship(trained)


BACKEND = C()
