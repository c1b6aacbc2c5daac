"""What a command says while it waits for the scheduler."""

from collections.abc import Mapping

from placement.cli.output import note


class Remarks:
    """Tells whoever waits about each subject once."""

    def __init__(self) -> None:
        self._said: set[str] = set()

    def say(self, by_subject: Mapping[str, str]) -> None:
        note(*(remark for subject, remark in by_subject.items() if subject not in self._said))
        self._said.update(by_subject)
