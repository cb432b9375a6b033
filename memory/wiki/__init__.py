"""The wiki: pages that people write, and topic pages that are views of live claims.

services, attachments   write pages and their files; `files` reads a file beforehand
edits, merging          merge an edit with a page's later revisions, and any three texts
selectors, browsing     read one page, and list or find many
tree, linking           where a page lies, and which page a `[[link]]` means
comments, proposals     what people say of a page, and what agents would change in it
members                 who can be mentioned, or own a page
markup                  Markdown to HTML
importing               make pages of a folder, or of another tool's export
topics                  pages that are read from claims
claim_lists, upkeep     embedded lists of claims; owners, reviews and marks
views, forms, urls      the portal
"""
