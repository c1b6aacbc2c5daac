"""What each cluster can still hold: its totals, nodes, quotas and volumes, less reservations."""
