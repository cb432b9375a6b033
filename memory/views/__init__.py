"""The portal's pages about memory, in one module for each part of the sidebar.

To add a page, write a view, route it in `memory/urls.py` and put its template in
`templates/memory/`. `@in_brain` turns the address's slug into an actor. A view reads with `invoke`
and writes with `submit`, so the operation checks rights and holds the rules. `claims.new_claim`
is a short example.
"""
