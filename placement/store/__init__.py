"""Tables, views and transactions, on SQLite and PostgreSQL."""
