"""Files in, objects out; workloads plus policies become bindings."""
