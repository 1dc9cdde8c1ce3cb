"""Every file or frame with named columns becomes one `Table`.

::

    table = read_table(path_or_frame, known=["id", "reward"])
    column = table.find("reward", ["reward", "rating"])
    rewards = table.numbers(column)
    table.refuse(rewards < 0, column, "but cannot be negative")
"""

from skcfl.io.files.csv_text import write_csv
from skcfl.io.table.reading import read_table
from skcfl.io.table.table import Table, cell_text, positions_of

__all__ = ["Table", "cell_text", "positions_of", "read_table", "write_csv"]
