"""The speed of memory-to-memory operations, against published measurements of the WSE-3."""

import pytest

from engine.parts import Script, value
from wsesim import array, f16, f32, i16, pe


def move(to, a, b):
    to[:] = a


def fill(to, a, b):
    to[:] = 1


def add(to, a, b):
    to[:] = a + b


def multiply(to, a, b):
    to[:] = a * b


def multiply_add(to, a, b):
    to[:] = a + 3 * b


def reduce(to, a, b):
    total = pe.view(to, 0, len(a), 0)
    total[:] = total + a


def run(simulate, operation, type, count, stride=1, offset=0, overrides=None):
    """The arrays start on the same bank, and `b` is read from `offset` bytes on."""
    first = offset // type.bytes

    def body(self):
        b = pe.view(self.b, first, count, stride)
        operation(pe.view(self.to, 0, count, stride), pe.view(self.a, 0, count, stride), b)

    arrays = {name: array(type, count * stride + 16, align=128) for name in ("to", "a", "b")}
    # The figures come from the vendor's simulator, which never slows down on wide groups.
    return simulate(Script(body, **arrays), {"vector.wide_rest_eighths": 0} | (overrides or {}))


def rate(simulate, operation, type, **options):
    """Elements a cycle."""
    short, long = (value(run(simulate, operation, type, count, **options), "took") for count in (128, 256))
    return 128 / (long - short)


@pytest.mark.parametrize(
    ("operation", "type", "expected"),
    [
        (move, f32, 4),
        (add, f32, 2),
        (multiply, f32, 1),
        (multiply_add, f32, 1),
        (move, f16, 8),
        (fill, f16, 8),
        (add, f16, 4),
        (add, i16, 4),
        (multiply, f16, 4),
        (multiply_add, f16, 4),
        (reduce, f32, 0.5),
    ],
)
def test_rates_match_the_measured_ones(simulate, operation, type, expected):
    assert rate(simulate, operation, type, offset=8) == expected


@pytest.mark.parametrize("stride", [2, 4, 8])
def test_a_strided_f16_copy_slows_down_with_its_stride(simulate, stride):
    assert rate(simulate, move, f16, stride=stride) == 8 / stride


@pytest.mark.parametrize(("stride", "expected"), [(2, 1), (4, 0.5)])
def test_a_strided_f32_add_slows_down_with_its_stride(simulate, stride, expected):
    assert rate(simulate, add, f32, stride=stride) == expected


def test_a_multiply_add_halves_when_its_sources_agree_modulo_16_bytes(simulate):
    rates = [rate(simulate, multiply_add, f32, offset=offset) for offset in (0, 4, 8, 12, 16)]
    assert rates == [0.5, 1, 1, 1, 0.5]


def test_an_add_does_not_mind_where_its_sources_lie(simulate):
    assert {rate(simulate, add, f32, offset=offset) for offset in (0, 4, 8, 12)} == {2}


@pytest.mark.parametrize(("offset", "clashes"), [(0, 64), (4, 0)])
def test_clashes_are_counted(simulate, offset, clashes):
    counters = run(simulate, multiply_add, f32, 64, offset=offset).counters()
    assert (counters["bank_clash_cycles"][0, 0], counters["vector_cycles"][0, 0]) == (clashes, 64 + clashes)


@pytest.mark.parametrize(
    ("width", "banks", "bank_bytes", "expected"), [(1, 8, 2, 1), (8, 8, 2, 4), (8, 8, 4, 8), (8, 2, 4, 2)]
)
def test_a_copy_goes_as_fast_as_the_width_and_the_banks_allow(simulate, width, banks, bank_bytes, expected):
    constants = {"vector.width_32": width, "sram.banks": banks, "sram.bank_bytes": bank_bytes}
    assert rate(simulate, move, f32, overrides=constants) == expected


def test_a_long_run_of_wide_groups_slows_down(simulate):
    throttled = {"vector.wide_rest_eighths": 4, "vector.wide_burst_groups": 8}

    def extra(operation, count):
        slow, plain = (run(simulate, operation, f32, count, overrides=given) for given in (throttled, None))
        return value(slow, "took") - value(plain, "took")

    assert [extra(move, count) for count in (32, 64, 128)] == [0, 4, 12]
    assert extra(multiply_add, 128) == 0


def test_16_bit_operands_that_differ_in_parity_go_seven_to_a_group(simulate):
    even, odd = (value(run(simulate, add, f16, 1024, offset=offset), "took") for offset in (4, 2))
    assert odd - even == 310 - 272  # as measured


def test_a_last_group_that_is_not_full_clashes_only_by_its_own_elements(simulate):
    full, apart, meeting = (
        value(run(simulate, add, f32, count, offset=offset), "took")
        for count, offset in ((8, 8), (10, 8), (10, 0))
    )
    assert (apart - full, meeting - full) == (1, 2)


@pytest.mark.parametrize(("operation", "traffic"), [(fill, 32), (move, 48), (multiply, 16)])
def test_traffic_beyond_the_free_bytes_slows_an_operation_down(simulate, operation, traffic):
    constants = {"vector.free_traffic_bytes": 16, "vector.traffic_rest_thousandths": 125}
    slow, plain = (rate(simulate, operation, f32, offset=4, overrides=given) for given in (constants, None))
    assert plain / slow == pytest.approx(1 + (traffic - 16) / 8)


def test_a_write_meets_the_reads_at_a_stride_that_stays_on_one_array_of_cells(simulate):
    assert rate(simulate, add, f32, stride=8) == 1 / 3
    assert rate(simulate, add, f32, stride=8, offset=16) == 1 / 2
