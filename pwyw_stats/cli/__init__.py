"""The `pwyw` command. Each subcommand imports what it needs when it runs, so that help is quick."""

import atexit
import gc
from typing import Any

import typer

from pwyw_stats.cli.study_commands import check, example, init, report
from pwyw_stats.console import command_app, plain_errors

app = command_app(
    "Estimate willingness to pay from survey data, and write tables and reports. "
    "For one model, use pwyw fit. For a whole study, start with pwyw init."
)


@app.callback()
def _collect_less() -> None:
    # Imports make many objects that are never garbage. Searching them, then and at exit, takes 0.2 s.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


app.command()(plain_errors(init))
app.command()(plain_errors(check))
app.command()(plain_errors(report))
app.command()(plain_errors(example))


# The flags of the other commands come from the estimators, which are loaded only when one is chosen.
_PASSED_ON = {"allow_extra_args": True, "ignore_unknown_options": True, "help_option_names": []}
ESTIMATORS = {
    "turnbull": "Estimate willingness to pay nonparametrically, from bids, brackets or a price list.",
    "treatment-effects": "Estimate the treatment effects of a randomized experiment.",
    "lee-bounds": "Bound a treatment's effect on the amount, if the treatment also changes who pays.",
}


def full_command(name: str) -> Any:
    """Return `fit` or one of the `ESTIMATORS`, with all of its flags."""
    if name == "fit":
        from pwyw_stats.cli.fit_command import fit_app

        return typer.main.get_command(fit_app())
    from pwyw_stats.cli.estimator_commands import estimator_app

    return typer.main.get_command(estimator_app(name.replace("-", "_")))


def _pass_on(context: typer.Context) -> None:
    full_command(str(context.info_name))(context.args, prog_name=context.command_path)


for _name, _help in {"fit": "Fit a model to a data file, and print its summary.", **ESTIMATORS}.items():
    app.command(_name, help=_help, context_settings=_PASSED_ON)(plain_errors(_pass_on))
