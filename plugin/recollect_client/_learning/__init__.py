"""`recollect learn`: the user's own host reads their backfilled sessions, and proposes claims."""
