"""Run a script on a sync, and judge its history."""
