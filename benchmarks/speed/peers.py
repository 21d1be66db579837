"""The same works in PyTorch with transformers, and in ONNX Runtime.

They have our model, batches, precision and dropout, and fused AdamW. Their batches are tokenized
and on the device before the clock starts in training, and tokenized on the clock in inference.
They use transformers' layers whole, where we compute a last layer or an expert at one token.
"""

import itertools
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import nn
from transformers.models.roberta.modeling_roberta import RobertaLayer, RobertaPooler

from benchmarks.speed import timing

_BUCKET = 16  # Lengths are rounded up to this, so that few shapes are compiled.


def _encoder(name: str) -> nn.Module:
    """In float32, also where a bundle stores it in float16."""
    encoder = transformers.AutoModel.from_pretrained(name, dtype="float32")
    encoder.pooler = None
    return encoder


class Classifier(nn.Module):
    """MoLE or, with no domains, a plain classifier."""

    def __init__(self, name: str, labels: int, domains: int, datasets: int):
        super().__init__()
        self.encoder = _encoder(name)
        config = self.encoder.config
        self.experts = nn.ModuleList(RobertaLayer(config) for _ in range(domains + bool(domains)))
        self.poolers = nn.ModuleList(RobertaPooler(config) for _ in range(domains + 1))
        self.dropout = nn.Dropout(config.hidden_dropout_prob)
        self.labels = nn.Linear(config.hidden_size, labels, bias=not domains)
        self.adversary = nn.Linear(config.hidden_size, datasets) if domains else None

    def forward(self, batch: dict[str, torch.Tensor]) -> torch.Tensor:
        hidden = self.encoder(batch["input_ids"], batch["attention_mask"]).last_hidden_state
        visible = batch["attention_mask"][:, None, None, :].bool()
        branches = [expert(hidden, visible) for expert in self.experts] or [hidden]
        pooled = self.dropout(
            torch.stack([p(x) for p, x in zip(self.poolers, branches, strict=True)])
        )
        log_probs = (
            self.labels(pooled).float().masked_fill(~batch["label_mask"], -1e9).log_softmax(-1)
        )
        loss = nn.functional.nll_loss(log_probs.logsumexp(0), batch["label"])
        if self.adversary is None:
            return loss
        own = log_probs[batch["domain"], torch.arange(len(hidden), device=hidden.device)]
        reversed_gradient = 2 * pooled[-1].detach() - pooled[-1]
        guess = nn.functional.cross_entropy(self.adversary(reversed_gradient), batch["dataset"])
        return (loss + nn.functional.nll_loss(own, batch["label"])) / 2 + 0.01 * guess


class MeanVector(nn.Module):
    def __init__(self, name: str):
        super().__init__()
        self.encoder = _encoder(name)

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        hidden = self.encoder(input_ids, attention_mask).last_hidden_state
        return (hidden * attention_mask[..., None]).sum(1) / attention_mask.sum(1, keepdim=True)


def _autocast(device: str, program: str) -> torch.autocast:
    is_reduced = device == "cuda" or timing.precision_of(program) == "bfloat16"
    return torch.autocast(device, torch.bfloat16, enabled=is_reduced)


def _compiled(model: nn.Module, program: str, device: str, dynamic: bool) -> Callable:
    if not program.startswith("compiled"):
        return model
    torch._dynamo.config.recompile_limit = 64
    if device == "cuda":  # One CUDA graph for each shape.
        return torch.compile(model, mode="reduce-overhead", dynamic=False)
    return torch.compile(model, dynamic=dynamic)


def _training(job: dict[str, Any], program: str, device: str) -> Callable[[], object]:
    tokenizer, sets = transformers.AutoTokenizer.from_pretrained(job["encoder"]), job["label_sets"]
    outputs = [(i, label) for i, one in enumerate(sets) for label in one["labels"]]
    domains = sorted({one["domain"] for one in sets})
    encoded = [
        dict(tokenizer(text, target or None, truncation=True, max_length=job["max_length"]))
        | {"label": outputs.index((i, label)), "label_mask": [own == i for own, _ in outputs]}
        | {"dataset": i, "domain": domains.index(sets[i]["domain"])}
        for text, target, label, i in job["rows"]
    ]
    batches = [[encoded[i] for i in batch] for batch in job["batches"]]
    if "buckets" in program:  # This departs from the recipe, whose batches are random.
        ordered = iter(sorted(itertools.chain(*batches), key=lambda row: len(row["input_ids"])))
        batches = [list(itertools.islice(ordered, len(batch))) for batch in batches]
    is_fixed = job["name"] == "mole" and device == "cuda" and "buckets" not in program
    padding = (
        {"padding": "max_length", "max_length": job["max_length"]}
        if is_fixed
        else {
            "pad_to_multiple_of": _BUCKET
            if program.startswith("compiled") and device == "cuda"
            else None
        }
    )
    ready = [
        dict(tokenizer.pad(batch, return_tensors="pt", **padding).to(device)) for batch in batches
    ]

    experts = len(domains) if job["name"] == "mole" else 0
    model = Classifier(job["encoder"], len(outputs), experts, len(sets))
    if job["kind"] == "lora":
        import peft

        adapters = peft.LoraConfig(r=timing.LORA_RANK, target_modules="all-linear")
        peft.inject_adapter_in_model(adapters, model.encoder)
    trained = [weight for weight in model.to(device).train().parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW(trained, 1e-5, weight_decay=1e-8, fused=True)
    forward = _compiled(model, program, device, dynamic=not is_fixed)

    def one_pass() -> float:
        for batch in ready:
            with _autocast(device, program):
                loss = forward(batch)
            loss.backward()
            nn.utils.clip_grad_norm_(trained, 1.0)
            optimizer.step()
            optimizer.zero_grad()
        return loss.item()

    return one_pass


def _onnx_runtime(model: nn.Module, example: dict[str, torch.Tensor]) -> Callable:
    import onnxruntime

    path, axes = Path(sys.argv[1], "encoder.onnx"), {0: "batch", 1: "tokens"}
    torch.onnx.export(model, (), path, kwargs=example, dynamic_shapes=dict.fromkeys(example, axes))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(path, options)
    return lambda **given: torch.from_numpy(
        session.run(None, {k: v.numpy() for k, v in given.items()})[0]
    )


def _encoding(job: dict[str, Any], program: str, device: str) -> Callable[[], object]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(job["encoder"])
    texts, size = [text for text, _ in job["rows"]], job["batch_size"]
    model = (
        MeanVector(job["encoder"]).eval().to(device, torch.bfloat16 if device == "cuda" else None)
    )
    if program == "onnxruntime":
        forward = _onnx_runtime(
            model, dict(tokenizer(texts[:2], padding=True, return_tensors="pt"))
        )
    else:
        forward = _compiled(model, program, device, dynamic=True)
    multiple = _BUCKET // 2 if device == "cuda" else None

    @torch.inference_mode()
    def one_pass() -> torch.Tensor:
        ids = sorted(
            tokenizer(texts, truncation=True, max_length=job["max_length"])["input_ids"], key=len
        )
        batches = (
            tokenizer.pad(
                {"input_ids": ids[i : i + size]}, pad_to_multiple_of=multiple, return_tensors="pt"
            )
            for i in range(0, len(ids), size)
        )
        return torch.cat([forward(**batch.to(device)).clone() for batch in batches]).cpu()

    return one_pass


if __name__ == "__main__":
    given = timing.read_job()
    build = _encoding if given["kind"] == "encoder" else _training
    torch.set_num_threads(len(os.sched_getaffinity(0)))  # Its default leaves out sibling threads.
    device = "cuda" if given["device"] == "gpu" else "cpu"
    with timing.allocator_for(given):
        timing.print_seconds(build(given, sys.argv[2], device), given["repeats"])
