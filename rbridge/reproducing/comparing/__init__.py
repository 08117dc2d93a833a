"""The values in a file that the authors committed, each beside ours."""
