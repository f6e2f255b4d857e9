import pytest

from viz.numbers import decimal_bytes, duration, memory, milliseconds


@pytest.mark.parametrize(
    ("write", "value", "text"),
    [
        (decimal_bytes, 0, "0 B"),
        (decimal_bytes, 3.35e12, "3.35 TB"),
        (decimal_bytes, 999_600_000, "1.00 GB"),
        (memory, 23_040, "22.5 KiB"),
        (memory, 1023 * 2**20, "1,023 MiB"),
        (duration, 0.000152, "152 µs"),
        (duration, 0.009996, "10.0 ms"),
        (duration, 4321, "4,321 s"),
        (milliseconds, 1.23456, "1,234.6 ms"),
    ],
)
def test_a_size_or_a_time_gets_its_unit(write, value, text):
    assert write(value) == text
