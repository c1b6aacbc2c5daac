"""Turns a YAML parser's error into the likely cause. No message quotes the text, which may be a Secret."""

import re

import yaml

from placement.manifests.limits import TOO_DEEP
from placement.model.errors import Problem
from placement.syntax_hints import yaml_mistake

_CONTROL_CHARACTER = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]")


def syntax_problem(error: yaml.YAMLError, text: str, file: str) -> Problem:
    """The problem, at its line of the file."""
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark is not None:
        line = error.problem_mark.line + 1
        return Problem(_likely_cause(error, text, line), place=f"{file}:{line}")
    # Only an error in the characters themselves comes with no line.
    found = _CONTROL_CHARACTER.search(text)
    line = text.count("\n", 0, found.start()) + 1 if found else 1
    return Problem("holds a control character; is it a text file?", place=f"{file}:{line}")


def _likely_cause(error: yaml.MarkedYAMLError, text: str, line: int) -> str:
    if "nesting depth" in str(error.problem):  # The parser looks ahead, and may reach a limit of its own first.
        return TOO_DEEP
    mistake = yaml_mistake(text, line)
    if mistake:
        return f"not valid YAML: {mistake}"
    message = f"not valid YAML: {error.problem}"
    if error.context_mark and error.context_mark.line + 1 != line:
        message += f" {error.context} that starts on line {error.context_mark.line + 1}"
    return message
