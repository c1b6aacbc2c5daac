"""Moves: which targets may be left, and how old replicas go as their replacements turn Ready. See docs/moves.md."""
