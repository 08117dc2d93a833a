"""The weights of `context`, as fitted to real papers. docs/reference/tracing.md says how."""

# The powers of a value's own weight, and of how many values share each holder with it.
OWN_POWER = 0.76
SIZES = {"object": -0.43, "statement": -0.5, "value": 0.38}

# For each kind of neighbour or word: its power, and each cue's weight in prose and in a table.
CUES = {
    "group": (
        0.92,
        {
            "row": (0.29, 0.093),
            "next in row": (1.1, 0.32),
            "name": (0.85, 0.37),
            "column": (0.26, 0.3),
            "beside": (0.99, 1.0),
        },
    ),
    "line": (
        0.67,
        {
            "column": (0.12, 0.19),
            "next in column": (1.0, 4.1),
            "heading": (0.67, 1.5),
            "object": (0.27, 1.1),
            "name": (2.1, 0.33),
            "beside": (0.16, 0.2),
            "in order": (0.2, 0.13),
        },
    ),
    "around": (
        0.71,
        {
            "row": (0.033, 0.017),
            "object": (0.042, 0.024),
            "beside": (0.85, 0.56),
            "near": (0.21, 0.26),
            "in order": (4.9, 2.0),
        },
    ),
    "close_stems": (0.51, {"row": (1.3, 3.7), "column": (1.9, 0.63), "source": (0.039, 0.037)}),
    "stems": (
        0.64,
        {
            "row": (0.025, 0.0067),
            "column": (0.34, 0.063),
            "source": (0.098, 0.14),
            "code": (0.24, 1.8),
        },
    ),
    "topic": (0.33, {"row": (0.16, 0.068), "source": (0.11, 0.077), "code": (0.082, 0.047)}),
}

# What a value's weight is multiplied by, if another number has it already.
USED = {
    "in its group": 0.052,
    "in its line": 0.16,
    "in its passage": 0.14,
    "anywhere": 0.37,
    "anywhere, and it may repeat that": 2.1,
}

# For a fraction and for a whole number, the weights of its own matches and of the whole run.
BACKGROUND = ((0.13, 0.0082), (0.05, 0.0053))

# What each sign multiplies the odds by: those of a narrow miss, and those of no tie to the run.
AGAINST = {
    "always": (0.25, 1.8),
    "whole": (0.57, 0.58),
    "in a table": (0.9, 2.2),
    "outside the results": (6.2, 1.2),
    "labelled": (0.92, 1.8),
    "inferential": (1.8, 0.9),
    "percentage": (0.9, 1.9),
    "short": (0.24, 3.1),
    "group, found": (0.12, 0.48),
    "group, lost": (25.0, 1.4),
    "group, any": (3.1, 1.2),
    "line, found": (1.1, 0.33),
    "line, lost": (1.2, 1.2),
    "line, any": (1.6, 11.0),
    "around, found": (0.85, 0.21),
    "around, lost": (2.8, 1.1),
    "around, any": (2.0, 2.1),
}
