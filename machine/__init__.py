"""What touches this machine: processes, git, watched commands and files, the service and notifications."""
