from fractions import Fraction

import pytest

from placement.model.quantity import MAX_AMOUNT, _parse, _parse_any, amount, excess, quantity, times


@pytest.mark.parametrize(
    ("resource", "text", "units"),
    [
        ("cpu", "2", 2000),
        ("cpu", "0.1", 100),
        ("cpu", "250m", 250),
        ("cpu", "1n", 1),
        ("limits.cpu", "1.5", 1500),
        ("memory", "1.5Gi", 1610612736),
        ("memory", "1G", 10**9),
        ("memory", "1e3", 1000),
        ("memory", "1E", 10**18),
        ("memory", "100m", 1),
        ("memory", "9007199254740993", 2**53 + 1),
        ("memory", "100Ei", MAX_AMOUNT),
        ("nvidia.com/gpu", "+.5", 1),
    ],
)
def test_amounts_are_exact_and_rounded_up(resource, text, units):
    assert amount(resource, text) == units
    assert amount(resource, quantity(resource, units)) == units


@pytest.mark.parametrize("text", ["", "NaN", "Infinity", "1K", "1_000", "1e3Ki", "1e999999", "-1", "1 Gi", "٣"])
def test_what_an_api_server_refuses_is_refused(text):
    with pytest.raises(ValueError, match=r"not a quantity|negative"):
        amount("memory", text)


def test_arithmetic_keeps_only_what_is_above_zero_and_never_overflows():
    assert excess({"cpu": 5, "pods": 1}, {"cpu": 2, "pods": 3}) == {"cpu": 3}
    assert times({"cpu": 5}, 0) == {}
    assert times({"memory": MAX_AMOUNT}, 2**31) == {"memory": MAX_AMOUNT}


def test_a_plain_quantity_is_read_as_the_full_pattern_reads_it():
    def outcome(parse, text):
        try:
            return Fraction(*parse(text))
        except ValueError as error:
            return str(error)

    numbers = ("", "0", "007", "15", "1.5", "-1", "+1", "1e3", "1_0", " 1", "٣", "²", "9" * 30, "9" * 31)
    suffixes = ("", "n", "u", "m", "k", "K", "M", "G", "T", "P", "E", "Ki", "ki", "Mi", "Gi", "Ei", "i", "mi", "MM")
    for text in (number + suffix for number in numbers for suffix in suffixes):
        assert outcome(_parse, text) == outcome(_parse_any, text), text
