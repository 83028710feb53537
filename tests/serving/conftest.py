import pytest


@pytest.fixture(scope="session")
def exported(messy_net, tmp_path_factory):
    return messy_net.export(tmp_path_factory.mktemp("exports") / "messy", times=[5, 1])
