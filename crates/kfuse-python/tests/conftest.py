import sys

import driver
import pytest

sys.path.append(str(driver.ROOT / "bench/python"))


@pytest.fixture(autouse=True)
def _clean_log():
    yield
    driver.take_log()


@pytest.fixture(params=[False, True], ids=["captured", "replayed"])
def replay(request):
    return request.param
