"""The tables on cross-domain stance."""

from benchmarks.results_page.stored import devices, ours, results, setup
from stance_jax.studies import markdown, paper
from stance_jax.studies.hardalov import curves

THIRTEEN = [name for name in paper.published("mole") if name not in ("snopes", "rumor", "vast")]
_HELD_OUT = ("perspectrum", "semeval2016t6")
_TRAINED = [name for name in paper.published("mole") if name not in ("snopes", *_HELD_OUT)]
_SYSTEMS = ("mole", "multitask_roberta")
_MAPPINGS = {"hard": "hard", "weak": "weak", "soft": "soft/roberta-base"}


def headlines() -> list[list[str]]:
    measures = {
        "in-domain": ("mole", "reduced", _TRAINED, {}),
        "held out, by weak mapping": ("weak", "reduced_held_out", _HELD_OUT, {"mapping": "weak"}),
    }
    return [
        [
            f"[Hardalov et al.](#a-reduced-run): MoLE {title}, {len(datasets)} datasets",
            markdown.papers(figure, datasets),
            ours(study, datasets, system="mole", **wanted) + " (3% of its training)",
            "-",
            devices("reduced"),
        ]
        for title, (figure, study, datasets, wanted) in measures.items()
    ]


def full() -> str:
    studies = dict.fromkeys(("majority", "logistic_regression"), "baselines")
    studies |= {"multitask_roberta": "in_domain", "mole": "in_domain", "weak": "leave_one_out"}
    rows = [
        [
            system.replace("weak", "mole, held out"),
            markdown.papers(system, THIRTEEN),
            ours(study, THIRTEEN, system=system),
        ]
        for system, study in studies.items()
    ]
    return markdown.table(["system", "the paper", "ours"], rows) + setup("baselines")


def reduced() -> str:
    if not results("reduced")["scores"]:
        return "Not measured."
    return "\n\n".join([_in_domain(), curves.table(results("reduced")["curves"]), _held_out()])


def _in_domain() -> str:
    rows = {name: [name] for name in _TRAINED} | {"**mean**": _TRAINED}
    columns = [(system, {"system": system}) for system in _SYSTEMS]
    columns += [(f"the paper's {system}", {"paper": system}) for system in ("majority", *_SYSTEMS)]
    scores = results("reduced")["scores"]
    return markdown.pivot(scores, markdown.over(rows), columns, "dataset") + setup("reduced")


def _held_out() -> str:
    rows = [
        (f"{system}, {mapping}", {"system": system, "mapping": mapping})
        for system in _SYSTEMS
        for mapping in _MAPPINGS
    ]
    rows.append(("majority", {"system": "mole", "mapping": "weak", "key": "majority_macro_f1"}))
    rows += [(f"the paper's MoLE, {name}", {"paper": row}) for name, row in _MAPPINGS.items()]
    columns = {name: [name] for name in _HELD_OUT} | {"mean": _HELD_OUT}
    return markdown.pivot(results("reduced_held_out")["scores"], rows, markdown.over(columns))


def adversary() -> str:
    rows = [
        [
            f"{mix}: {one['system']}",
            *(f"{loss:.2f}" for loss in (one["chance"], *one["losses"])),
            *(f"{one[key]:.1f}" for key in ("probe", "dev_macro_f1")),
        ]
        for mix, study in {"2 datasets": "adversary", "13 datasets": "adversary_mix"}.items()
        for one in results(study)["scores"]
    ]
    losses = ("loss by chance", "in the first third", "the second", "the last")
    return markdown.table(["adversary", *losses, "probe, % right", "dev macro-F1"], rows)
