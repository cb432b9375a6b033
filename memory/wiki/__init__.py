"""The wiki: pages that people write, and topic pages that are views of live claims."""
