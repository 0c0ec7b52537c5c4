"""What each link does, in the terms of a `Graph`."""
