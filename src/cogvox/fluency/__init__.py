"""Scores of verbal-fluency word lists."""
