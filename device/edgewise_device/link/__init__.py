"""The device's end of the link. It only reads the state folder, so it cannot hold up acquisition."""
