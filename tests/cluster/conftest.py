import gc

import pytest

from harness import eventually


@pytest.fixture
def cluster(shared_cluster):
    """The module's own shared_cluster. Fails the test if its chunks outlive their arrays."""
    yield shared_cluster
    gc.collect()
    eventually(lambda: shared_cluster.used() == [0, 0], 10)
