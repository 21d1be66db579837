"""The dataset analysis of Hardalov et al.: Tables 2, 8 and 9, and Figures 1, 3, 4 and 5."""

import functools
import statistics
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.manifold import TSNE

from stance_jax.data.catalog import Choice
from stance_jax.domain.records import SPLITS, inputs_of
from stance_jax.labels.meanings import plain_name
from stance_jax.loading import open_model
from stance_jax.model import Model
from stance_jax.models import forward
from stance_jax.runtime import files
from stance_jax.runtime.errors import StanceError
from stance_jax.runtime.log import log, progress
from stance_jax.studies import markdown, paper
from stance_jax.studies.hardalov import analysis_figures, dataset_statistics
from stance_jax.studies.study import Outcome, Study, label_vector_sources, seeds

_FEWEST_POINTS = 5
_PERPLEXITY = 30


def _measure(study: Study, choice: Choice, encoder: Callable[[], Model]) -> dict[str, Any]:
    log.info(f"Measuring {choice.name}.")
    splits = {split: study.store.read(choice, split) for split in SPLITS}  # With no limit.
    examples = [example for split in SPLITS for example in splits[split]]
    words = dataset_statistics.word_types(examples)
    figures = {
        **{split: len(rows) for split, rows in splits.items()},
        **dataset_statistics.overlap(splits),
        "word types": len(words),
        **dataset_statistics.token_lengths(examples, encoder().task.tokenizer),
    }
    return {"figures": figures, "words": sorted(words)}


def _tsne(study: Study, encoder: Callable[[], Model], seed: int) -> dict[str, list]:
    """Of a sample in proportion to the datasets' sizes, through the untrained encoder."""
    pools = {c.name: [e for s in SPLITS for e in study.read(c, s)] for c in study.datasets}
    share = study.config.study.tsne_rows / sum(map(len, pools.values()))
    generator = np.random.default_rng(seed)
    samples = [
        [pool[i] for i in generator.permutation(len(pool))[:count]]
        for pool in pools.values()
        for count in [max(round(share * len(pool)), _FEWEST_POINTS)]
    ]
    texts, targets = inputs_of(example for sample in samples for example in sample)
    with progress("embedding", len(texts), "row") as bar:
        tokens = encoder().task.encode(texts, targets)
        vectors = encoder().placed.start(forward.first_token, tokens, on_progress=bar.update)()
    tsne = TSNE(perplexity=min(_PERPLEXITY, (len(texts) - 1) / 3), random_state=seed)
    clouds = np.split(tsne.fit_transform(vectors), np.cumsum(list(map(len, samples)))[:-1])
    return {name: cloud.tolist() for name, cloud in zip(pools, clouds, strict=True)}


def _held_out_scores(results: str) -> tuple[dict[str, float], str]:
    if not results:
        return paper.published("weak"), "the paper's own scores (Table 6, weak mapping)"
    path = files.on_disk(results)
    stored = files.read_json(path / "results.json" if path.is_dir() else path)
    by_dataset: dict[str, list[float]] = {}
    for score in stored.get("scores", []) if isinstance(stored, dict) else []:
        if score["system"] == "weak":
            by_dataset.setdefault(score["dataset"], []).append(score["macro_f1"])
    if not by_dataset:
        raise StanceError(
            f"{path} has no weak-mapping scores. Name a leave_one_out study's folder."
        )
    means = {dataset: statistics.fmean(scores) for dataset, scores in by_dataset.items()}
    return means, "our weak-mapping scores"


def _traits(choice: Choice, figures: Mapping[str, float]) -> dict[str, float]:
    spec = choice.spec
    kinds = [f"source: {spec.domain}", f"target: {spec.target_kind}", f"text: {spec.context_kind}"]
    return {
        **dict.fromkeys(kinds, 1),
        **{f"{split} rows": figures[split] for split in SPLITS},
        **{f"{part} overlap": figures.get(f"test {part}", 0) for part in ("target", "text")},
        **{name: figures[name] for name in ("word types", "mean tokens")},
        "labels": len(spec.labels),
    }


def _beside_paper(figures: Mapping[str, Mapping[str, float]], columns: Sequence[str]) -> str:
    def cell(dataset: str, column: str) -> str:
        if column not in figures[dataset]:
            return "-"
        is_count = column not in (*dataset_statistics.OVERLAPS, "mean tokens")
        ours, theirs = figures[dataset][column], paper.published(column).get(dataset)
        text = f"{ours:,.0f}" if is_count else f"{ours:,.2f}"
        return text if theirs is None else f"{text} ({theirs:,.{0 if is_count else 1}f})"

    rows = [[dataset, *(cell(dataset, column) for column in columns)] for dataset in figures]
    return markdown.table(["dataset", *columns], rows)


def _label_figures(study: Study) -> list[str]:
    groups = {plain_name(label): g for c in study.datasets for label, g in c.spec.labels.items()}
    parts = []
    for i, (name, source) in enumerate(label_vector_sources(study.config).items()):
        file = f"label_names_{i}.png"
        analysis_figures.label_map(study.label_name_vectors(source), groups, study.folder / file)
        parts.append(f"By {name}:\n\n![PCA of the label names]({file})")
    return parts


def _dataset_figures(study: Study, encoder: Callable[[], Model]) -> list[str]:
    parts, rows = [], study.config.study.tsne_rows
    for seed in seeds(study.config):
        points = study.once(["tsne", rows, seed], functools.partial(_tsne, study, encoder, seed))
        sources = {choice.name: choice.spec.domain for choice in study.datasets}
        analysis_figures.dataset_map(points, sources, study.folder / f"datasets_seed{seed}.png")
        count = sum(map(len, points.values()))
        parts.append(f"{count:,} rows, seed {seed}:\n\n![t-SNE](datasets_seed{seed}.png)")
    return parts


def run(study: Study) -> Outcome:
    config = study.config
    held_out, whose = _held_out_scores(config.study.held_out_results)
    label_figures = _label_figures(study)
    encoder = functools.cache(lambda: open_model(config.model.encoder, config.data.max_length))
    is_limited = bool(config.data.eval_limit or config.data.shots)  # Older parts obeyed those.
    measured = {
        c.spec.name: study.once(
            ["statistics", c.name, *(["whole"] if is_limited else [])],
            functools.partial(_measure, study, c, encoder),
        )
        for c in study.datasets
    }
    figures = {name: found["figures"] for name, found in measured.items()}
    shares = dataset_statistics.vocabulary_overlap({n: m["words"] for n, m in measured.items()})
    analysis_figures.vocabulary_overlap(shares, list(figures), study.folder / "vocabulary.png")

    traits = {c.spec.name: _traits(c, figures[c.spec.name]) for c in study.datasets}
    correlations = dataset_statistics.correlations(traits, held_out)
    correlation_part = "Not drawn: it needs held-out scores of three or more of these datasets."
    if correlations:
        analysis_figures.trait_correlations(correlations, study.folder / "traits.png")
        count = len(traits.keys() & held_out.keys())
        correlation_part = f"With {whose}, over {count} datasets.\n\n![Correlations](traits.png)"

    sections = [
        "# Dataset analysis\n\nThe paper's figures are in brackets.",
        f"## Split sizes (Table 2)\n\n{_beside_paper(figures, SPLITS)}",
        "## Percentage of rows also in train (Table 8)",
        _beside_paper(figures, dataset_statistics.OVERLAPS),
        "## Words and tokens (Table 9)",
        _beside_paper(figures, dataset_statistics.TOKEN_STATISTICS),
        "## The datasets (Figure 1)",
        *_dataset_figures(study, encoder),
        f"## Traits and held-out scores (Figure 3)\n\n{correlation_part}",
        "## Shared vocabulary (Figure 4)\n\n![Vocabulary overlap](vocabulary.png)",
        "## Label names (Figure 5)",
        *label_figures,
    ]
    details = {"statistics": figures, "vocabulary_overlap": shares, "correlations": correlations}
    return Outcome("\n\n".join(sections), [], details)
