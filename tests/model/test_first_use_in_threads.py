"""Models are built at their first use, which in a starting daemon is in several threads at once."""

import threading

from placement.model.base import Value


def test_one_thread_hashes_a_value_while_another_is_stuck_in_hashing_another():
    """As when the first waits for pydantic, which is building a model and hashes a default for it."""
    is_stuck, may_go_on = threading.Event(), threading.Event()

    class Colour(Value):
        name: str

        def model_dump(self, **options):
            if self.name == "slow":
                is_stuck.set()
                waits.append(may_go_on.wait(20))
            return super().model_dump(**options)

    waits = []
    slow = threading.Thread(target=hash, args=(Colour(name="slow"),))
    slow.start()
    assert is_stuck.wait(20)
    assert hash(Colour(name="red")) == hash(Colour(name="red"))
    may_go_on.set()
    slow.join()
    assert waits == [True]


def test_a_value_is_worked_out_once():
    class Colour(Value):
        name: str

    red = Colour(name="red")
    assert red.fingerprint is red.fingerprint
