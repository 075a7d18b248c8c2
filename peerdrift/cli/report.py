"""`peerdrift report`."""

from peerdrift.cli.options import Folder
from peerdrift.cli.terminal import plain


def report(folder: Folder) -> None:
    """Write DIR/report.html: the dashboard's views in one file that needs no network."""
    from peerdrift.web.report import write_report

    print(plain(str(write_report(folder))))
