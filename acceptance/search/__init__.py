"""Look for a failing run, and cut it down to a few steps."""
