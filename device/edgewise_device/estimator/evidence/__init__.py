"""Which proposals are links: held-out scores, changes, echoes and hidden causes."""
