"""Tables in, matplotlib Axes out. matplotlib is imported only when something is drawn."""
