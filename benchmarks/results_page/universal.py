"""The tables on our `universal` recipe."""

from benchmarks.results_page.hardalov import THIRTEEN
from benchmarks.results_page.stored import ours, results, setup
from stance_jax.studies import markdown, transfer


def full() -> str:
    settings = transfer.IN_DOMAIN, transfer.HELD_OUT
    rows = [
        [
            "the paper's MoLE",
            markdown.papers("mole", THIRTEEN),
            markdown.papers("weak", THIRTEEN),
            "-",
        ]
    ]
    for system in transfer.UNIVERSAL:
        cells = [ours("transfer", THIRTEEN, system=system, setting=s) for s in settings]
        rows.append(
            [system, *cells, ours("transfer", ["vast"], system=system, setting=settings[0])]
        )
    return markdown.table(["system", *settings, "vast, mended"], rows) + setup("transfer")


def small_transfer() -> str:
    return transfer.table(results("transfer_small")["scores"], transfer.HELD_OUT) + setup(
        "transfer_small"
    )


def trials() -> str:
    scores = results("universal_trials")["scores"]
    seen, held_out = (
        markdown.distinct((score for score in scores if score["setting"] == setting), "dataset")
        for setting in (transfer.IN_DOMAIN, transfer.HELD_OUT)
    )
    columns = {
        "in-domain": (seen, ""),
        "held out": (held_out, ""),
        "its tweets": (("semeval2016t6", "wtwt"), ""),
        "held out, with balancing": (held_out, transfer.BALANCED),
    }
    # Seeds differ by more than most trials do, so each has its row and none is averaged.
    runs = dict.fromkeys((score["seed"], score["system"]) for score in scores)
    rows = [
        [
            f"`{system}`",
            seed,
            *(
                markdown.measured(scores, d, system=system + m, seed=seed)
                for d, m in columns.values()
            ),
        ]
        for seed, system in runs
        if not system.endswith(transfer.BALANCED)
    ]
    return markdown.table(["trial", "seed", *columns], rows) + setup("universal_trials")
