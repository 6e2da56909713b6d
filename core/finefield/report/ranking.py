"""Which quantities come first, on every page and in the report."""

from finefield.quantities import named_quantities, quote, usual_quantities
from finefield.quantities.naming import magnitudes
from finefield.study import Study, ranking
from finefield.study.ranking import COMPONENT, WHOLE


def ranked_quantities(study: Study) -> list[str]:
    """The named quantities, then the usual ones, with a vector's magnitude before its components.

    A changing shape is judged by its peak against its size, so those lead.
    """
    ranks, named = ranking.ranks(study), named_quantities(study)
    usual = [text for text in usual_quantities(study) if text not in named]

    def of_rank(rank: int) -> list[str]:
        own = {quote(name) for name in study.outputs if ranks[name] == rank}
        return [text for text in usual if text in own or text.partition("(")[2][:-1] in own]

    # A tensor's von Mises value says more than its norm, or than a vector's.
    wholes = dict(sorted(magnitudes(study).items(), key=lambda item: not item[0].startswith("mises(")))
    sizes = [f"{kind}({whole})" for whole in wholes for kind in ("max", "mean")]
    fields = {quote(name): name for name in study.outputs if ranks[name] == WHOLE and not study.is_scalar(name)}
    peaks = [f"max({text})" for text, name in (fields | wholes).items() if f"volume({name})" in study.summaries]
    leading = []
    if peaks:
        scalars = [quote(name) for name in study.outputs if ranks[name] == WHOLE and study.is_scalar(name)]
        volumes = [text for text in [*of_rank(WHOLE), *usual] if text.startswith("volume(")]
        leading = [peaks[0], *scalars, *volumes[:1]]
    return list(dict.fromkeys([*named, *leading, *of_rank(WHOLE), *sizes, *of_rank(COMPONENT), *usual]))
