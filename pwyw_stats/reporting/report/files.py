"""A report as a folder of files."""

import hashlib
import os
import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pwyw_stats.errors import OutputError
from pwyw_stats.messages import listing
from pwyw_stats.output import LEFTOVERS, csv_bytes, discard, write_files, writing
from pwyw_stats.progress import progress, working
from pwyw_stats.provenance import ORIGIN_COLUMN, SIMULATED, SYNTHETIC
from pwyw_stats.reporting.report.contents import Report
from pwyw_stats.reporting.report.drawing import DrawingPool
from pwyw_stats.reporting.report.page import report_page, table_markup
from pwyw_stats.reporting.report.record import RECORD, record, unedited_outputs
from pwyw_stats.reporting.tables import latex, web
from pwyw_stats.reporting.tables.word import word_document


def write_folder(report: Report, folder: Path, pool: DrawingPool) -> Path:
    """Write the report's files and return the path of its page. An edited file is never replaced."""
    for parts in (report.tables, report.figures):
        for name, count in Counter(part.name.casefold() for part in parts).items():
            if count > 1:
                raise OutputError(
                    f"Two parts of the report would be saved as {name}. Rename a table or a run."
                )
    contents = _contents(report, pool)
    # With the record first and the page last, a kill leaves no file unrecorded and no page without its files.
    files = {RECORD: record(report, contents)} | contents
    if os.path.lexists(folder):
        _replace_report(folder, files, report.protected)
    else:
        _create_folder(folder, files)
    return folder / "report.html"


def _create_folder(folder: Path, files: Mapping[str, bytes]) -> None:
    """Fill a hidden folder, and then give it its name in one step."""
    # The draft's name is always the same, so that the next report clears what a kill left.
    draft = folder.parent / f".{hashlib.sha256(os.fsencode(folder.name)).hexdigest()[:8]}.part"
    shutil.rmtree(draft, ignore_errors=True)
    try:
        for name, content in files.items():
            with writing(folder / name):
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                (draft / name).write_bytes(content)
        with writing(folder):
            draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _replace_report(folder: Path, files: Mapping[str, bytes], inputs: Sequence[Path]) -> None:
    """Replace only the report's own files, since the folder may also hold the user's."""
    targets = {folder / name: content for name, content in files.items()}
    protected = {path.resolve() for path in inputs}
    unedited = unedited_outputs(folder)
    others = [
        path
        for path, content in targets.items()
        if path not in unedited
        and path.resolve() not in protected
        and _holds_something_else(path, content)
        # On a disk that ignores case, the last report may have had another name for the same file.
        and not any(map(path.samefile, unedited))
    ]
    if others:
        raise OutputError(
            f"The report would overwrite {listing(others)}, which someone has edited or put there. "
            "Rename or delete what you do not want replaced, or choose another folder."
        )
    # A table left from an earlier report would pass for part of this one.
    stale = [path for path in unedited if path not in targets and path.resolve() not in protected]
    write_files(targets, inputs=inputs, stale=stale)
    for place in (".", "tables", "figures", "csv/**"):
        for leftover in folder.glob(f"{place}/{LEFTOVERS}"):
            discard(leftover)


def _holds_something_else(path: Path, content: bytes) -> bool:
    with writing(path):
        return path.is_file() and path.read_bytes() != content


def _contents(report: Report, pool: DrawingPool) -> dict[str, bytes]:
    """Return the bytes of every file, by its path within the folder."""
    notice = report.notice
    pool.begin(report.figures, notice)
    tables = {
        part.name: replace(part.table, notice=notice, label=f"tab:{part.name}") for part in report.tables
    }
    files = {}
    markup = {}
    notice_markup = f"<p>{notice}</p>" if notice else ""
    for name, table in progress(tables.items(), "Setting tables"):
        markup[name] = table_markup(table)
        body = f"<h3>{web.escape(table.caption)}</h3>{notice_markup}{markup[name]}"
        files[f"tables/{name}.tex"] = latex.floats(table).encode()
        files[f"tables/{name}.docx"] = word_document([table])
        files[f"tables/{name}.html"] = web.page(table.caption, body).encode()
    with working("Gathering the tables"):
        files["tables.docx"] = word_document(tables.values())
    origin = {ORIGIN_COLUMN: SYNTHETIC if report.synthetic else SIMULATED} if notice else {}
    numbers = [each for section in report.sections for each in section.numbers.items() if len(each[1])]
    for name, frame in progress(numbers, "Writing numbers"):
        files[f"csv/{name}.csv"] = csv_bytes(frame.assign(**origin))
    for name, formats in pool.finish(report.figures, notice).items():
        files |= {f"figures/{name}.{ending}": content for ending, content in formats.items()}
    paragraphs = (report.translate(notice), report.translation_notice, *report.methods)
    methods = "".join(f"{text}\n\n" for text in paragraphs if text)
    # A web server seldom names the encoding of a text file, and a browser then relies on this mark.
    files["methods.txt"] = methods.encode("utf-8-sig")
    return files | {"report.html": report_page(report, markup, files).encode()}
