"""Labels from people: drawing a sample, coders' and raters' sheets, and reading them back."""
