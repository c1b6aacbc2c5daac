"""The slips that most often break a YAML or JSON file, in plain words that never quote the text."""

TEMPLATE = "looks like a template; render it first, as with `helm template`"
SPECIAL_SPACE = "has a no-break or other special space where YAML needs a plain one"
_MARKDOWN = "remove the ``` lines of Markdown"


def yaml_mistake(text: str, line: int) -> str:
    """What is probably wrong at the line where a YAML parser stopped. It is empty if nothing stands out."""
    previous, content = _previous_and_this_line(text, line)
    indentation = content[: len(content) - len(content.lstrip())]
    if "\t" in indentation:
        return "the line is indented with a tab; use spaces"
    if content.startswith("```"):
        return _MARKDOWN
    if "\xa0" in content + previous:
        return f"it {SPECIAL_SPACE}"
    if "{{" in content:
        return f"it {TEMPLATE}"
    return ""


def json_mistake(text: str, offset: int) -> str:
    """What is probably wrong at the offset where a JSON parser stopped. It is empty if nothing stands out."""
    if text.startswith("```", offset):
        return _MARKDOWN
    if text.startswith(("//", "/*", "#"), offset):
        return "it cannot have comments; remove them, or write YAML"
    if text.startswith(("}", "]"), offset) and text[:offset].rstrip().endswith(","):
        return "remove the comma after the last entry"
    return ""


def _previous_and_this_line(text: str, line: int) -> tuple[str, str]:
    """A line that the text does not have is empty."""
    lines = dict(enumerate(text.split("\n", line), start=1))
    return lines.get(line - 1, ""), lines.get(line, "")
