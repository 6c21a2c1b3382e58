"""A git worktree for each run, and keeping what the run made."""
