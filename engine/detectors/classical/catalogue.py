from engine.detectors.spec import Detector

CLASSICAL: tuple[Detector, ...] = ()
