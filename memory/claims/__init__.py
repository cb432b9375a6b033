"""Claims, their citations, and the rules that give them a status."""
