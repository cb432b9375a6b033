"""Claims, their citations, and the rules that give them a status.

A contributed claim passes through three modules:

1. `contributing` turns the call into a draft (an unsaved claim) and locates its quotes.
2. `recording` has `verification` check the draft, then stores it or adds it to a duplicate.
3. `revising` saves each change as a revision, and updates the search index.
"""
