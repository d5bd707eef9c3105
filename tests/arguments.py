def overridden(usual, changes):
    """The usual arguments and the changes. An option that takes one value is given only once."""
    repeatable = ("--task", "--set", "--plugin", "--json")
    dropped = [
        at
        for at, word in enumerate(usual)
        if str(word).startswith("--") and word in changes and word not in repeatable
    ]
    return [*(word for at, word in enumerate(usual) if not {at, at - 1} & set(dropped)), *changes]
