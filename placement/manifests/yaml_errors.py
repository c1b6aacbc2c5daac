"""Turns a YAML parser's error into the likely cause. No message quotes the text, which may be a Secret."""

import re

import yaml

from placement.manifests.limits import TOO_DEEP
from placement.model.errors import Problem

TEMPLATE = "looks like a template; render it first, as with `helm template`"
SPECIAL_SPACE = "has a no-break or other special space where YAML needs a plain one"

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
    lines = dict(enumerate(text.split("\n", line), start=1))
    content, previous = lines.get(line, ""), lines.get(line - 1, "")
    indentation = content[: len(content) - len(content.lstrip())]
    if "nesting depth" in str(error.problem):  # The parser looks ahead, and may reach a limit of its own first.
        return TOO_DEEP
    if "\t" in indentation:
        return "not valid YAML: the line is indented with a tab; use spaces"
    if content.startswith("```"):
        return "not valid YAML: remove the ``` lines of Markdown"
    if "\xa0" in content + previous:
        return SPECIAL_SPACE
    if "{{" in content:
        return TEMPLATE
    message = f"not valid YAML: {error.problem}"
    if error.context_mark and error.context_mark.line + 1 != line:
        message += f" {error.context} that starts on line {error.context_mark.line + 1}"
    return message
