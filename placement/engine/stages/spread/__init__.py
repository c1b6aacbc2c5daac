"""Chooses clusters that meet the spread constraints."""
