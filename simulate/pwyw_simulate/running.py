"""Carrying out an experiment."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from tqdm import tqdm

from pwyw_simulate.errors import ExperimentError, StoppedError
from pwyw_simulate.experiment import Experiment
from pwyw_simulate.folder import Folder
from pwyw_simulate.grid import Grid, GridCell
from pwyw_simulate.interview import Interview
from pwyw_simulate.origin import Origin
from pwyw_simulate.prompts.pieces import Pieces
from pwyw_simulate.results import GAP_COLUMNS, Tally
from pwyw_simulate.rounds import fill_store
from pwyw_simulate.service.batch_caller import BatchCaller
from pwyw_simulate.service.batches import Batches
from pwyw_simulate.service.budget import Budget
from pwyw_simulate.service.caller import Caller
from pwyw_simulate.service.request import Reply, Request
from pwyw_simulate.service.responses import rechecked
from pwyw_simulate.service.store import STORE_FILE, Store, open_store
from pwyw_simulate.service.transport import Transport
from pwyw_stats.display import Display, Displayed
from pwyw_stats.messages import counted, listing
from pwyw_stats.progress import working
from pwyw_stats.provenance import RUN_NOTICE


@dataclass(frozen=True, eq=False, repr=False)
class Outcome(Displayed):
    """What an experiment wrote and spent, as `run` returns it.

    Attributes
    ----------
    runs : list of Path
        The files, for `pwyw_stats.read_run`.
    n_people, calls : int
        The people simulated, and the calls made this time.
    spent : float
        The total cost of all replies in the store, including those of earlier commands.
    answered_by : list of str
        The models, as the servers named them.
    gaps : DataFrame
        A row per failed answer: its ``run``, ``id``, ``question``, ``status`` and ``text``.
    """

    runs: list[Path]
    n_people: int
    calls: int
    spent: float
    answered_by: list[str]
    gaps: pd.DataFrame

    def _display(self) -> Display:
        return Display(
            f"{counted(len(self.runs), 'run')} of {counted(self.n_people, 'respondent')}, "
            f"answered by {listing(self.answered_by) or 'no model'}",
            [f"Made {counted(self.calls, 'call')}. All stored replies have cost {self.spent:,.2f}."],
            [("", {"file": self.runs})],
            [f"{gaps_text(self.gaps)} See .gaps."] if len(self.gaps) else [],
            [RUN_NOTICE],
        )


def gaps_text(gaps: pd.DataFrame) -> str:
    """Say how many gaps there are of each kind."""
    kinds = listing(f"{count:,} {status}" for status, count in gaps.status.value_counts().items())
    return f"The runs have {counted(len(gaps), 'gap')}: {kinds}."


def run(
    experiment: Experiment,
    out: str | os.PathLike[str],
    *,
    limit: int | None = None,
    store: str | os.PathLike[str] | None = None,
    retry_unusable: bool = False,
    batch: bool = False,
    pieces: Pieces | None = None,
) -> Outcome:
    """Ask the language models, and write their answers as runs.

    This sends personas to the experiment's servers, and may cost money: see `plan` first. Every reply is
    stored, so an interrupted experiment continues where it stopped.

    Parameters
    ----------
    experiment : Experiment
        From `load_experiment`.
    out : str or Path
        The output folder. A run is saved in ``runs``, or in ``partial`` if a more complete version exists.
        Runs of an earlier experiment are moved to ``earlier``. Reasoning and free text go to ``texts``.
    limit : int, optional
        Simulate only this many respondents, from the top of the file.
    store : str or Path, optional
        The file of replies, to share one between folders. By default it is in `out`.
    retry_unusable : bool, default False
        Ask again where the stored reply was refused, cut off, ambiguous or out of range.
    batch : bool, default False
        Use the Batch API, at half price, and wait for it: up to a day for each round of questions.
        This is experimental: it has never run against a hosted service.
    pieces : Pieces, optional
        Your own conditions, formats and methods, for the grid to name.

    Returns
    -------
    Outcome
        With the files of the ``runs``, what was ``spent``, and any ``gaps``.

    Raises
    ------
    StoppedError
        For a bad key, an unknown model, an exhausted account or the spending cap.

    See Also
    --------
    plan

    Examples
    --------
    >>> import pwyw_simulate as sim
    >>> experiment = sim.load_experiment("study/experiment.toml")  # from: pwyw example study
    >>> local = experiment.with_model("my-model", "http://127.0.0.1:8080/v1")
    >>> sim.run(local, "out", limit=2)  # doctest: +SKIP
    """
    grid = Grid(experiment, limit, pieces)
    origin = Origin(grid)
    folder = Folder(Path(out), [*grid.survey.protected, experiment.path])
    for model in grid.models_in_use:
        if experiment.spending_cap is not None and model.price is None:
            raise ExperimentError(
                f"The spending cap needs a price for {model.label}. Add one under "
                "[models], or remove the cap."
            )
    transport = Transport(grid.models_in_use)
    with closing(transport), open_store(Path(store or Path(out, STORE_FILE)), writing=True) as replies:
        with working("Checking the earlier runs"):
            _require_nothing_discarded(grid, replies, retry_unusable)
            folder.retire(origin.is_current)
        budget = Budget(experiment.spending_cap, replies.spent())
        batches = Batches(replies, transport, budget, grid.models_in_use)
        caller: Caller
        try:
            if batch:
                caller = BatchCaller(batches, retry_unusable)
                fill_store(grid, caller)
            else:
                caller = Caller(replies, transport, budget, retry_unusable)
                caller.awaited = batches.collect_without_waiting()
            tallies = _interview_everyone(grid, caller, budget, transport.stopping)
        except StoppedError as reason:
            raise StoppedError(
                f"Stopped: {reason}. Every reply so far is stored, and the same command will resume the run."
            ) from None
        calls = caller.calls + batches.calls
        gaps = pd.DataFrame([gap for tally in tallies for gap in tally.gaps()], columns=GAP_COLUMNS)
        with working("Writing the runs"):
            runs = folder.save([tally.files(origin) for tally in tallies], is_replay=not calls)
    answered_by = sorted({name for tally in tallies for name in tally.answered_by})
    return Outcome(runs, grid.n_people, calls, budget.spent, answered_by, gaps)


def _require_nothing_discarded(grid: Grid, store: Store, retry_unusable: bool) -> None:
    """Rehearse the run, and refuse it if a model whose results we would discard needs a new call."""

    def rehearse(request: Request, is_usable: Callable[[Reply], bool]) -> Reply:
        reply = rechecked(request, store.get(request.key))
        if reply and (is_usable(reply) or not retry_unusable):
            return reply
        request.model.require_nothing_discarded()
        return Reply("planned", "[1]")

    if any(model.discarded for model in grid.models_in_use):
        for cell, person in grid.interviews():
            Interview(grid, cell, person, rehearse).conduct()


def _interview_everyone(grid: Grid, caller: Caller, budget: Budget, stopping: threading.Event) -> list[Tally]:
    tallies = {cell: Tally(grid, cell) for cell in grid.cells}
    lock = threading.Lock()
    refresh_seconds = 0.2 if sys.stderr.isatty() else 10
    total = len(tallies) * len(grid.positions)
    with tqdm(total=total, unit=" interviews", delay=1, mininterval=refresh_seconds, miniters=1) as bar:

        def interview(cell: GridCell, person: int) -> None:
            transcript = Interview(grid, cell, person, caller).conduct()
            with lock:
                tallies[cell].add(person, transcript)
                bar.set_postfix_str(f"{caller.calls:,} calls, {budget.spent:,.2f} spent", refresh=False)
                bar.update()

        errors = _in_threads(interview, grid.interviews(), grid.experiment.concurrency, stopping)
    for error in errors:
        if not isinstance(error, StoppedError):
            raise error
    if errors:
        raise StoppedError(next(filter(None, map(str, errors))))
    return list(tallies.values())


def _in_threads(
    work: Callable[[GridCell, int], None],
    tasks: Iterator[tuple[GridCell, int]],
    n_threads: int,
    stopping: threading.Event,
) -> list[BaseException]:
    """Do the tasks in threads, and return the errors that they raised.

    After an error or Ctrl-C no call starts. Calls in flight are already paid for, so they are awaited.
    """
    errors: list[BaseException] = []
    lock = threading.Lock()
    begun: list[threading.Event] = []

    def loop(finished: threading.Event) -> None:
        begun.append(finished)
        try:
            while not stopping.is_set():
                with lock:
                    task = next(tasks, None)
                if task is None:
                    return
                work(*task)
        except BaseException as error:
            errors.append(error)
            stopping.set()
        finally:
            finished.set()

    def wait(events: list[threading.Event]) -> None:
        for finished in events:
            # On Windows, a wait without a timeout does not notice Ctrl-C.
            while not finished.wait(0.1):
                pass

    try:
        everyone = [threading.Event() for _ in range(n_threads)]
        for finished in everyone:
            # Daemons, so that a second Ctrl-C ends the program without waiting.
            threading.Thread(target=loop, args=[finished], daemon=True).start()
        wait(everyone)
    except KeyboardInterrupt:
        stopping.set()
        errors.append(StoppedError("interrupted"))
        print("Waiting for the calls already sent. Press Ctrl-C again to abandon them.", file=sys.stderr)
        wait(begun)
    finally:
        stopping.set()
    return errors
