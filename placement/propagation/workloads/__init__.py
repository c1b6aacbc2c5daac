"""Reads the pods of the kinds that are described as data: by `built_in.yaml`, or by the setting `workload_kinds`.

`description.py` is the form of that data, and `components.py` applies it to a manifest.
"""
