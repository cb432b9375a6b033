"""Erasing claims, sources and literal strings, which overrides immutability."""
