"""Finds small changes that would place a binding.

`selection`, `rules`, `pods`, `clusters` and `room` each propose remedies from what they see, with no promise that one
helps. `search` tries them by planning the binding again, and keeps those that do at the least size that does.
"""
