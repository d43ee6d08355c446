"""From the text of a formula to its terms, and to the code of each factor. No row is read here."""
