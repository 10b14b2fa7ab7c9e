"""Starts locust, watches the run, and gates its result."""
