"""Keep pages current: owners, dates for review, and marks on what may be outdated.

mentions              the files and symbols that a text names
checking              mark a page that names code which has gone, and move marks after an edit
disputes              mark the pages that a new claim contradicts
services, selectors   owners, reviews and dismissals; what needs attention
"""
