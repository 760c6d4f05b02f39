"""Markdown tables for the benchmarks' output."""


def print_table(rows):
    """`rows` are dicts with the same keys. Floats get three decimals."""
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(map(_cell, row.values()) for row in rows)]
    print("\n".join(f"| {' | '.join(line)} |" for line in lines), end="\n\n", flush=True)


def from_columns(title, columns):
    """The rows of a table whose `columns` map each heading to its values by the row's name."""
    names = dict.fromkeys(name for column in columns.values() for name in column)
    return [
        {title: name} | {heading: column.get(name, "") for heading, column in columns.items()}
        for name in names
    ]


def duration(seconds):
    unit, size = next(
        u for u in (("s", 1), ("ms", 1e-3), ("µs", 1e-6), ("ns", 0)) if seconds >= u[1]
    )
    return f"{float(f'{seconds / (size or 1e-9):.3g}'):g} {unit}"


def _cell(value):
    if isinstance(value, float):
        return f"{value:.3f}"
    return f"{value:,}" if isinstance(value, int) else str(value)
