"""Finding the columns that hold personal data, and reviewing what was found."""
