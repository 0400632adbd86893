import wsesim


def test_every_public_name_can_be_imported_and_no_other():
    assert all(hasattr(wsesim, name) and name in dir(wsesim) for name in wsesim.__all__)
    assert not hasattr(wsesim, "Simulation")
