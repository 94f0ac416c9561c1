"""Sends messages to nbot while things break, and judges the outcome from outside."""
