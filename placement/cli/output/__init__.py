"""Writes results to standard output, and notes and progress to standard error. No text is read as markup."""

from placement.cli.output.columns import show_table
from placement.cli.output.documents import show_data, show_list, show_objects, show_outcomes, show_yaml_documents
from placement.cli.output.progress import progress_bar, staged_progress
from placement.cli.output.streams import note, remark, show, warn, warnings_as_logs
from placement.cli.output.words import counted, timestamp

__all__ = [
    "counted",
    "note",
    "progress_bar",
    "remark",
    "show",
    "show_data",
    "show_list",
    "show_objects",
    "show_outcomes",
    "show_table",
    "show_yaml_documents",
    "staged_progress",
    "timestamp",
    "warn",
    "warnings_as_logs",
]
