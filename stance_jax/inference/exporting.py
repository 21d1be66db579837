"""A run as a transformers folder."""

from pathlib import Path

from stance_jax import files
from stance_jax.errors import StanceError
from stance_jax.inference import nli, request
from stance_jax.inference.loading import open_model
from stance_jax.log import log
from stance_jax.models import export


def export_model(name: str | Path, output: Path) -> None:
    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise StanceError(f"{output} exists already. Name a new or empty folder.")
    model = open_model(name)
    blueprint, task = model.network.blueprint, model.network.blueprint.task
    labels = [out.label if len(task.label_sets) == 1 else out.name for out in task.outputs]
    if task.experts:
        labels = []
        log.info("MoLE's experts have no equal in transformers: writing its encoder alone.")
    elif labels:
        template = nli.HYPOTHESIS if request.is_nli(task) else task.template
        log.info(
            f"Give the classifier the text and then {template!r}, as a pair cut to "
            f"{blueprint.max_length} tokens."
        )
    with files.whole(output.resolve()) as draft:
        draft.mkdir()
        export.save(draft, blueprint.encoder, model.network.weights, labels)
        blueprint.tokenizer.save(draft)
    log.info(f"Wrote {output}.")
