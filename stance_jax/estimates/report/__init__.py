"""One HTML file with a study's results, and a paragraph on how they were made."""
