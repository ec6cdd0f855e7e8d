import sys

import pytest
import stand_in

sys.path.append(str(stand_in.ROOT / "bench/python"))


@pytest.fixture(autouse=True)
def _clean_device():
    yield
    stand_in.DRIVER.stand_in_set_handicap(0)
    stand_in.take_log()


@pytest.fixture(params=[False, True], ids=["captured", "replayed"])
def replay(request):
    return request.param
