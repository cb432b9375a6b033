"""Make wiki pages of a docs folder, an Obsidian vault, or an export of Notion or Confluence.

services, matching        store the pages, and find those that an earlier import made
converting                one page's text and files, with its links pointed at the wiki
outline                   which pages there are, their titles and tree, and what a path means
notion, confluence        what is particular to those exports
dialects, blocks, tags    other tools' Markdown as the wiki's
scanning                  finds links and code in Markdown, and leaves the rest as it is written
documents                 what the modules above pass to each other
"""
