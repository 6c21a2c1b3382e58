"""What only a person may allow: requests, approvals and tokens."""
