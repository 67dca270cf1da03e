"""A whole backend in one file: it scores twice what the graph does."""

from engine.backends import Backend


class Doubled(Backend):
    name = "doubled"

    def accepts(self, detector):
        return "onnx" in detector.runtimes

    def build(self, trained):
        return {"graph": trained.files["graph"].read_bytes(), "factor": b"2"}

    def load(self, trained, threads):
        from engine.runtime.scorer import OnnxModel

        model, factor = (
            OnnxModel(str(trained.files["graph"]), threads),
            int(trained.files["factor"].read_bytes()),
        )
        return lambda rows: factor * model(rows)


BACKEND = Doubled()
