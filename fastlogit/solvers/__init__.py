"""From a Problem to a Solution, with a certificate."""
