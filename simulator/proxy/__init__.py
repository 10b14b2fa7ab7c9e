"""What stands between a sync and its servers."""
