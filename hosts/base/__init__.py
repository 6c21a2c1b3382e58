"""What hosts share: recognising a conversation, hooks, and handing a prompt over."""
