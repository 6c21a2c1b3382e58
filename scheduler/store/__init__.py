"""Where jobs and runs are kept, and how the processes that share them find each other."""
