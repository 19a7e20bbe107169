"""What pages said, and what that tells about links not yet followed: `adaptive` mode."""
