"""Input, validated once into a Problem: a design, targets and a penalty."""
