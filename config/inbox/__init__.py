"""The portal's inbox: what waits for a user, in all their Brains and from every app."""
