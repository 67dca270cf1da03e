"""In a worker: an artifact's evaluations. What goes wrong on one entity costs that entity alone."""

from pathlib import Path

from engine.evaluation.evaluator import Evaluator
from engine.evaluation.identity import evaluation_id, validation_id
from engine.measure.threads import cap_torch
from engine.runner.steps import Evaluated, EvaluateStep, Stopped
from engine.runner.stopping import stopped_by
from store.blobs import Blobs


def evaluate(step: EvaluateStep) -> Evaluated:
    assert step.model.artifact
    blobs, artifact_id = Blobs(Path(step.folder)), step.model.artifact.artifact_id
    step.model.backend.start(step.model.trained(blobs))
    cap_torch(step.threads)
    evaluator, validations = Evaluator(step.model, blobs, step.cores), dict(step.validations)
    made, stopped = [], dict[str, Stopped]()
    for entity, buffer in step.tests:
        try:
            scored, judge = evaluator.score(entity)
            if (name := validation_id(artifact_id, entity)) not in validations:
                validations[name] = evaluator.validate(entity)
                made.append(validations[name])
            made.append(evaluator.evaluate(entity, buffer, scored, judge, validations[name]))
        except Exception as error:
            stopped[evaluation_id(artifact_id, entity)] = stopped_by(error)
    return Evaluated(made, stopped)
