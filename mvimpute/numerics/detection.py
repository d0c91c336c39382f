from dataclasses import dataclass


@dataclass(frozen=True)
class DetectionLimit:
    detected: bool = False
    slope: float = 0.0
    z: float = 0.0


def detection_limit(values):
    return DetectionLimit()
