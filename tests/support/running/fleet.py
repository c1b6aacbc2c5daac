"""The members that one test uses, and the pool that keeps them running between tests."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from tests.support.kube import Fleet
from tests.support.programs import program
from tests.support.running.deployer import Deployer
from tests.support.running.member import RunningMember
from tests.support.running.recording import Recording

USUAL_CROWD = 300


class Pool(Fleet):
    member_class = RunningMember

    def prepare(self, count: int, admission: Sequence[str], crowd: int) -> list[RunningMember]:
        program("kube-controller-manager")
        program("kube-scheduler")
        members = self._first(count)

        def prepare_one(member: RunningMember) -> None:
            member.use_admission(admission)
            member.reset()
            if member is members[0]:
                member.set_crowd(crowd)

        with ThreadPoolExecutor() as threads:
            list(threads.map(prepare_one, members))
        return members


class RunningFleet:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._members: list[RunningMember] = []
        self._deployers: list[Deployer] = []

    def take(self, count: int, *, admission: Sequence[str] = (), crowd: int = USUAL_CROWD) -> list[RunningMember]:
        """Members with no room until the test creates nodes. The first also runs `crowd` pods, on full nodes.

        `admission` names plugins to run besides the stock ones. Changing it restarts the members, so keep tests that
        need the same plugins together. Taking members again resets them.
        """
        self._members = self._pool.prepare(count, admission, crowd)
        return self._members

    def deployer(self, url: str, *, token: str | None = None, **clusters: RunningMember) -> Deployer:
        """Start a deployer that polls the daemon at `url` until the test ends."""
        self._deployers.append(Deployer(url, clusters, token))
        return self._deployers[-1]

    def ready(self, workload: str) -> int:
        """Its Ready pods on all members."""
        return sum(member.ready(workload) for member in self._members)

    def record(self) -> Recording:
        """Record from now on."""
        return Recording(self._members)

    def close(self) -> None:
        for member in self._members:
            if member.process.frozen:  # A deployer may be waiting for its answer.
                member.launch()
        for deployer in self._deployers:
            deployer.close()
        for member in self._members:
            member.check()
