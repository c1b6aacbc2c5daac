import pytest

from placement.collector.reader import Reader
from tests.support.kube import write_kubeconfig


@pytest.fixture
def reader(tmp_path):
    """`reader(cluster_entry, user_entry)` writes the file `kubeconfig` and reads through it."""
    opened = []

    def open_reader(cluster, user):
        path = write_kubeconfig(tmp_path / "kubeconfig", {"only": (cluster, user)})
        opened.append(Reader(str(path), "only"))
        return opened[-1]

    yield open_reader
    for each in opened:
        each.close()
