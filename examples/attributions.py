"""Which tokens make a text supportive? Each one's embedding times its gradient."""

import sys

import jax

import stance_jax

model = stance_jax.load(sys.argv[1] if len(sys.argv) > 1 else "FacebookAI/roberta-large-mnli")
batch = model.tokenize(["The new trams are wonderful."], "I support trams.")
output = [name.lower() for name in model.label_names].index("entailment")


def log_probability(embeddings):
    logits = model.apply(model.params, batch | {"inputs_embeds": embeddings}).logits
    return jax.nn.log_softmax(logits[-1, 0])[output]


embeddings = model.params["encoder.words.embedding"][batch["input_ids"]]
attributions = (jax.grad(log_probability)(embeddings) * embeddings).sum(-1)[0]
for token, attribution in zip(model.tokens(batch["input_ids"][0]), attributions, strict=True):
    print(f"{attribution:+.3f} {token}")
