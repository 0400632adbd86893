import pytest

from random_programs.machines import lopsided_constants


@pytest.fixture(params=range(20, 32), ids="seed{}".format)
def random_constants(request):
    """Several of these hang a halo exchange that lets the activations of its send task merge."""
    return lopsided_constants(request.param)


@pytest.fixture(
    params=[(8, 8), (8, 4), (2, 9), (5, 7), (11, 3), (9, 1), (1, 6), (2, 2), (1, 1)],
    ids=lambda size: f"{size[0]}x{size[1]}",
)
def mesh(request):
    """A width and a height."""
    return request.param
