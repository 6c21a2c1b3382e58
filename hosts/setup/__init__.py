"""Installing into hosts: what every installer shares."""
