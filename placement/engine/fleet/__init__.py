"""The columnar snapshot of all clusters that decisions read."""
