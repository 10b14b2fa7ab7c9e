"""The store, on PostgreSQL."""
