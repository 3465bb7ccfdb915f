"""What `reproduce` returns."""

from fedfair.reports.terminal import plain_console, print_table
from fedfair.reproduction.exports import write_exports
from fedfair.reproduction.figures import Figures
from fedfair.reproduction.text import as_text
from fedfair.storage.results import Result


class Reproduction(Figures, Result):  # type: ignore[override]
    """A preset's results: `table` has one row a figure, with the published one beside ours."""

    kind = "reproduction"

    def write_report(self) -> None:
        write_exports(self)

    def print(self) -> None:
        console, text = plain_console(), as_text(self)
        console.print(text.title, style="bold")
        console.print("\n".join(text.opening), end="\n\n")
        for sheet in text.sheets:
            console.print(sheet.title, style="bold")
            console.print(sheet.caption, style="dim")
            cells = sheet.cells.replace(r" \[", "\n[", regex=True)
            widths = [max(len(line) for cell in column for line in cell.split("\n")) + 3 for _, column in cells.items()]
            fit = max(1, (console.width - widths[0]) // max(*widths[1:], 12))
            for start in range(1, len(widths), fit):  # a wide table goes in parts
                print_table(cells.iloc[:, [0, *range(start, min(start + fit, len(widths)))]])
        for mark, note in text.notes.items():
            console.print(f"{mark} {note}", style="dim")
        for line in text.missing:
            console.print(line)
        console.print(f"TablesFlag: {self.path / 'results'}.md, .csv, .tex", soft_wrap=True)
        console.print(f"Report: {self.path / 'report.html'}", soft_wrap=True)
