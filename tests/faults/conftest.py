import sys

import pytest

if sys.platform != "linux":  # these tests lean on its signals and resource limits
    collect_ignore = ["test_ctrl_c.py", "test_lost_writes.py", "test_bad_files.py", "test_compile_cache.py"]


@pytest.fixture(scope="session")
def nursery(tmp_path_factory):
    from tests.faults.nursery import Nursery

    nursery = Nursery(tmp_path_factory.mktemp("children"))
    yield nursery
    nursery.close()
