import math
from collections.abc import Collection


def percentile(values: Collection[float], percent: int) -> float:
    """By nearest rank."""
    return sorted(values)[math.ceil(len(values) * percent / 100) - 1]
