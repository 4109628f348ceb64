"""Find the entries of a customer list that are the same name, mistyped."""


def normalize(name: str) -> str:
    return " ".join(name.casefold().split())


def edit_distance(a: str, b: str) -> int:
    """The fewest insertions, deletions and substitutions that turn one string into the other."""
    table = [[i + j for j in range(len(b) + 1)] for i in range(len(a) + 1)]
    for i in range(1, len(a) + 1):
        for j in range(1, len(b) + 1):
            substitution = table[i - 1][j - 1] + (a[i - 1] != b[j - 1])
            table[i][j] = min(table[i - 1][j] + 1, table[i][j - 1] + 1, substitution)
    return table[-1][-1]


def group_duplicates(names: list[str], limit: int) -> list[list[int]]:
    """Sorted groups of positions. Names within `limit` edits share a group, and so do their neighbours in turn.

    >>> group_duplicates(["Ada Lovelace", "Alan Turing", "ada  lovelase", "Ida Lovelase"], 1)
    [[0, 2, 3], [1]]
    """
    groups: list[list[int]] = []
    for position, name in enumerate(names):
        merged = [position]
        for group in list(groups):
            if any(edit_distance(normalize(name), normalize(names[other])) <= limit for other in group):
                groups.remove(group)
                merged += group
        groups.append(sorted(merged))
    return sorted(groups)
