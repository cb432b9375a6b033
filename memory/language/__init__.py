"""Reading English prose by rule: sentences, specifics and negation. No Django here."""
