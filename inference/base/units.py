"""Sizes and times as people read them. Pages take these from `viz.numbers`."""

from collections.abc import Sequence


def with_unit(value: float, units: Sequence[str]) -> str:
    """Three significant digits. Each unit is a thousand times the one before."""
    power = 0
    while power + 1 < len(units) and abs(float(f"{value:.3g}")) >= 1000:
        value, power = value / 1000, power + 1
    return f"{_three_digits(value)} {units[power]}"


def memory(size: float) -> str:
    """In binary units, as a GPU's memory is given."""
    for power, unit in ((4, "TiB"), (3, "GiB"), (2, "MiB"), (1, "KiB")):
        if size >= 1024**power:
            return f"{_three_digits(size / 1024**power)} {unit}"
    return f"{size:,.0f} bytes"


def decimal_bytes(size: float) -> str:
    """In decimal units, as bandwidth and downloads are given."""
    return with_unit(size, ("B", "kB", "MB", "GB", "TB", "PB"))


def duration(seconds: float) -> str:
    return with_unit(seconds * 1e6, ("µs", "ms", "s"))


def milliseconds(seconds: float) -> str:
    """For times that the reader adds up or compares, and that therefore share one unit."""
    return f"{1000 * seconds:,.1f} ms"


def _three_digits(value: float) -> str:
    exponent = int(f"{value:.2e}".partition("e")[2])
    return f"{value:,.{max(0, 2 - exponent)}f}".replace("-", "−") if value else "0"
