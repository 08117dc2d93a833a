"""Find or install R; start, talk to and stop its workers; run tasks in parallel."""
