"""A made-up table of posts, whose true labels are known."""

import numpy as np
import pandas as pd

LABELS = ["favor", "against", "none"]


def posts(count=2000, seed=0):
    generator = np.random.default_rng(seed)
    south, age = generator.random(count) < 0.2, generator.integers(18, 80, count)
    is_for = generator.random(count) < 0.1 + 0.4 * south + age / 400
    truth = np.where(is_for, 0, 1 + (generator.random(count) < 0.3))
    scores = np.exp(2 * (2 * np.eye(3)[truth] + generator.normal(size=(count, 3))))
    scores = (scores / scores.sum(1, keepdims=True)).round(8)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(generator.integers(91, size=count), "D")
    return pd.DataFrame(
        {
            "text": [f"post {i} on trams" for i in range(count)],
            "region": np.where(south, "south", "north"),
            "age": age,
            "writer": generator.integers(200, size=count),
            "day": days.strftime("%Y-%m-%d"),
            "truth": np.array(LABELS)[truth],
            "prediction": np.array(LABELS)[scores.argmax(1)],
            **{f"p_{label}": scores[:, i] for i, label in enumerate(LABELS)},
        }
    )


def labelled(frame=None, gold_rows=400):
    frame = posts() if frame is None else frame
    return frame.assign(label=frame["truth"].where(frame.index < gold_rows))
