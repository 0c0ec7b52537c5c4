"""What changed between two recordings, archives or periods. `comparing` is the way in."""
