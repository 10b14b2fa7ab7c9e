"""All that surrounds a sync: Talent, the stacks, the target, a downstream, the history."""
