"""The runbooks as one web page, which needs nothing else."""

import re

from markdown_it import MarkdownIt

_HEAD = """\
<!doctype html>
<!-- Written by `python -m deploy.generate` from docs/runbooks.md. Do not edit. -->
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>Model monitor runbooks</title>
<style>body { font: 1rem/1.5 system-ui; max-width: 48rem; margin: auto; padding: 1rem }</style>
"""


def runbooks_page(markdown: str) -> str:
    """Each alert's heading is an anchor. Links to other pages of the manual become their names."""
    markdown = re.sub(r"\[([^\]]+)\]\(([\w-]+\.md)[^)]*\)", r"\1 (`docs/\2`)", markdown)
    html = MarkdownIt().enable("table").render(markdown)
    return _HEAD + re.sub(r"<h2>(\w+)", lambda name: f'<h2 id="{name[1].lower()}">{name[1]}', html)
