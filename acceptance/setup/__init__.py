"""From nothing to a target file that works: `init` drafts one, and `doctor` tries it."""
