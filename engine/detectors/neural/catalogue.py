from engine.detectors.spec import Detector

NETWORKS: tuple[Detector, ...] = ()
