"""What a user should set, how sure that is, and whether it worked."""
