"""Spreadsheets and delimited text, as people and their software save them."""
