"""The weights of `weighing`, as fitted to real papers. docs/reference/tracing.md says how."""

# The powers of a value's own weight, and of how many values share each holder with it.
OWN_POWER = 0.76
SIZES = {"object": -0.54, "statement": -0.44, "value": 0.43}

# For each kind of neighbour or word: its power, and each cue's weight in prose and in a table.
CUES = {
    "group": (
        0.93,
        {
            "row": (0.39, 0.13),
            "next in row": (1.4, 0.44),
            "name": (0.52, 0.47),
            "column": (0.45, 0.43),
            "beside": (1.2, 2.0),
        },
    ),
    "line": (
        0.69,
        {
            "column": (0.32, 1.2),
            "next in column": (1.2, 3.5),
            "heading": (1.2, 1.4),
            "object": (0.25, 1.3),
            "name": (1.5, 0.31),
            "beside": (0.1, 0.095),
            "in order": (0.13, 0.079),
        },
    ),
    "around": (
        0.73,
        {
            "row": (0.031, 0.023),
            "object": (0.054, 0.042),
            "beside": (1.8, 4.3),
            "near": (0.15, 0.15),
            "in order": (7.7, 5.3),
        },
    ),
    "close_stems": (0.47, {"row": (0.99, 2.5), "column": (1.6, 0.39), "source": (0.048, 0.044)}),
    "stems": (
        0.55,
        {"row": (1.6, 2.8), "column": (1.4, 1.7), "source": (0.16, 0.68), "code": (0.21, 0.23)},
    ),
    "topic": (0.34, {"row": (0.12, 0.051), "source": (0.14, 0.095), "code": (0.17, 0.083)}),
}

# What a value's weight is multiplied by, if another number has it already.
USED = {
    "in its group": 0.036,
    "in its line": 0.095,
    "in its passage": 0.1,
    "anywhere": 0.31,
    "anywhere, and it may repeat that": 2.8,
}

# For a fraction and for a whole number, the weights of its own matches and of the whole run.
BACKGROUND = ((0.17, 0.016), (0.07, 0.016))

# What each sign multiplies the odds by: those of a narrow miss, and those of no tie to the run.
AGAINST = {
    "always": (0.19, 2.2),
    "whole": (0.63, 0.63),
    "in a table": (1.8, 1.6),
    "outside the results": (6.0, 0.99),
    "labelled": (1.4, 1.6),
    "inferential": (1.7, 0.61),
    "percentage": (0.44, 3.5),
    "short": (0.32, 3.3),
    "group, found": (0.14, 0.5),
    "group, lost": (22.0, 1.2),
    "group, any": (4.7, 1.5),
    "line, found": (0.26, 0.52),
    "line, lost": (1.1, 1.1),
    "line, any": (4.5, 5.6),
    "around, found": (0.4, 0.45),
    "around, lost": (2.3, 0.84),
    "around, any": (1.9, 2.1),
}
