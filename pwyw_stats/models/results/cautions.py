"""What a reader must be told about a fit, beyond its diagnostics."""

from collections.abc import Iterator

from pwyw_stats import errors
from pwyw_stats.estimation.estimates import Estimates
from pwyw_stats.estimation.profile import LARGEST_RHO, Peak, Profile
from pwyw_stats.models.options import Options
from pwyw_stats.models.results.diagnostics import Caution, Diagnostics
from pwyw_stats.models.samples.sample import Sample
from pwyw_stats.wording import listing

_NEAR_THE_EDGE = 0.95
_FEW_CLUSTERS = 30
_SKEW = "A rho so near 1 or -1 often means a skewed outcome, not selection: try its log."


def all_cautions(
    sample: Sample, options: Options, estimates: Estimates, diagnostics: Diagnostics
) -> Iterator[Caution]:
    yield from (Caution(errors.DroppedRowsWarning, sentence) for sentence in sample.rows.sentences())
    yield from diagnostics.cautions(corrects=options.method != "twopart" and options.rho_fixed is None)
    if sample.n_clusters is not None and sample.n_clusters < _FEW_CLUSTERS:
        yield Caution(
            errors.FewClustersWarning,
            f"With only {sample.n_clusters} clusters, the standard errors tend to be too small.",
        )
    if abs(estimates.rho_raw) > 1:
        treatment = (
            "It is left so, as in R; the standard errors may be too small or undefined."
            if options.rho_rule == "raw"
            else "It is clipped and sigma is set to |lambda|, as in Stata."
        )
        yield Caution(
            errors.RhoRangeWarning,
            f"The two-step rho is {estimates.rho_raw:.3f}, outside [-1, 1]. {treatment}",
        )
    if estimates.profile:
        yield from _about_maxima(estimates.profile)


def _about_maxima(profile: Profile) -> Iterator[Caution]:
    chosen = profile.chosen
    if chosen.is_boundary:
        yield Caution(
            errors.RhoRangeWarning,
            f"Boundary solution: the likelihood is still rising at rho = {chosen.rho:.3f}. "
            f"Rho has no standard error, and the others take it as known. {_SKEW}",
        )
    elif abs(chosen.rho) > _NEAR_THE_EDGE:
        yield Caution(errors.RhoRangeWarning, _SKEW)
    if others := [peak for peak in profile.peaks if peak != chosen]:
        rank = "the highest" if chosen == profile.peaks[0] else "not the highest"
        yield Caution(
            errors.SeveralMaximaWarning,
            f"The likelihood has other maxima: {listing(map(_described, others))}. This one "
            f"({chosen.loglik:,.2f}) is {rank}; rho_start picks another.",
        )


def _described(peak: Peak) -> str:
    where = (
        f"at the boundary rho = {round(peak.rho / LARGEST_RHO)}"
        if peak.is_boundary
        else f"at rho = {peak.rho:.3f}"
    )
    return f"{peak.loglik:,.2f} {where}"
