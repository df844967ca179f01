"""What the commands that call a server have in common."""
