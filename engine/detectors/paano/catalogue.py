from engine.detectors.spec import Detector

PAANO: tuple[Detector, ...] = ()
