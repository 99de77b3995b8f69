"""The thin classes: parameters in, fitted attributes out."""
