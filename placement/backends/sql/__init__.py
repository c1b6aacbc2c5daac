"""The scheduling loop's backend in the SQL store."""
