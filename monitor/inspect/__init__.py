"""Looks at samples of events: checks a config against them, or drafts one from them."""
