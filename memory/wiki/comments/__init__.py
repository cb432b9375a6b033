"""People's comments on a page: threads, mentions and resolving. No agent reads or writes one."""
