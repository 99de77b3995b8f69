"""Threads, progress and shared types: what every other layer runs on."""
